# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Prints "PATH/FUNCTION SECONDS MARKS" for each test in the files ./PATH.sh. A mark is a comment line:
# in a file's first paragraph for all of its tests, or right above one.

FNR == 1 {
	file = FILENAME
	gsub(/^\.\/|\.sh$/, "", file)
	in_header = 1
	file_seconds = seconds = default_seconds
	file_marks = marks = ","
}

/^# timeout: [0-9]+$/ {
	seconds = $3
}

/^# ((alone|one link): .+|both links|check|vmtest|slow under emulation)$/ {
	mark = substr($0, 3)
	sub(/:.*/, "", mark)
	marks = marks mark ","
}

/^#/ {
	next
}

in_header {
	in_header = 0
	file_seconds = seconds
	file_marks = marks
}

match($0, /^test_[A-Za-z0-9_]+ *\(\)/) {
	name = substr($0, 6)
	sub(/ *\(.*/, "", name)
	print file "/" name, seconds, marks
}

{
	seconds = file_seconds
	marks = file_marks
}
