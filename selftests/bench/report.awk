# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# awk -f report.awk SAMPLES ROWS: prints a Markdown table. SAMPLES is sorted by name, then by value.

function median(name,    n) {
	n = count[name]
	return (value[name, int((n + 1) / 2)] + value[name, int(n / 2) + 1]) / 2
}

function short(number) {
	return sprintf(number >= 99.95 ? "%.0f" : "%#.3g", number)
}

function spread(name) {
	return short(median(name)) " (" short(value[name, 1]) "-" short(value[name, count[name]]) ")"
}

function row(measure, ours, peer, theirs, ratio) {
	printf "| %-44s | %-22s | %-26s | %-22s | %-5s |\n", measure, ours, peer, theirs, ratio
}

NR == FNR {
	value[$1, ++count[$1]] = $2
	next
}

FNR == 1 {
	row("Measure", "Median (range)", "Beside", "Median (range)", "Ratio")
	row("---", "---", "---", "---", "---")
}

!/^#/ {
	split($0, field, / *\| */)
	ours = field[3]
	theirs = field[5]
	if (!count[ours] || (theirs && !count[theirs]))
		next
	row(field[1] ", " field[2], spread(ours), field[4], theirs ? spread(theirs) : "",
	    theirs ? sprintf("%.2f", median(ours) / median(theirs)) : "")
}
