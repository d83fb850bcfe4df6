# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Reads the pairs, and prints Markdown tables. A line is one round of a case: its group, link, name
# and unit, our figure and the peer's, and in the matrix the microseconds of CPU for each message
# of both. The matrix's cells also go to the file `cells`, and their ratios to the file `ratios`.

BEGIN {
	# So many cells are listed whole, and of more only the worst.
	FEW_CELLS = 60
	WORST_CELLS = 10
	STEEP = 0.8
	CASE_WIDTH = 32
	MEAN_WIDTH = 11
}

{
	key = $2 " " $3
	if (!(key in group))
		keys[++key_count] = key
	if (!($2 in is_link))
		links[is_link[$2] = ++link_count] = $2
	group[key] = $1
	link_of[key] = $2
	name[key] = $3
	unit[key] = $4
	add("ours" key, $5)
	add("theirs" key, $6)
	add("ratio" key, $4 == "us" ? $6 / $5 : $5 / $6)
	if (NF > 6) {
		add("our CPU" key, $7)
		add("their CPU" key, $8)
	}
}

function ratio(key) {
	return median("ratio" key)
}

function cell_heading() {
	return "\n| Link | Cell | xroce | TCP | Times better (range) | CPU a message, us | TCP's |\n" \
		"| --- | --- | --- | --- | --- | --- | --- |"
}

function cell_row(key) {
	return sprintf("| %-7s | %-34s | %-6s | %-6s | %-18s | %-6s | %-6s |", link_of[key], name[key] ", " unit[key],
		short(median("ours" key)), short(median("theirs" key)), spread("ratio" key),
		short(median("our CPU" key)), short(median("their CPU" key)))
}

# Prints a row of a table with a column for each link, unless `column` is empty, and empties that.
function print_columns(label, width,    i, text, filled) {
	text = sprintf("| %-26s |", label)
	for (i = 1; i <= link_count; i++) {
		text = text sprintf(" %-" width "s |", column[i])
		filled = filled column[i]
		column[i] = ""
	}
	if (filled != "")
		print text
}

function print_link_heading(label, width,    i) {
	print ""
	for (i = 1; i <= link_count; i++)
		column[i] = links[i]
	print_columns(label, width)
	for (i = 1; i <= link_count; i++)
		column[i] = "---"
	print_columns("---", width)
}

function print_case(case_name, case_unit,    i, key) {
	for (i = 1; i <= link_count; i++) {
		if ((key = links[i] " " case_name) in group)
			column[i] = spread("ratio" key) ": " short(median("ours" key)) " / " short(median("theirs" key))
	}
	print_columns(case_name ", " case_unit, CASE_WIDTH)
}

function print_mean_of_eight(    eight, i, j, product) {
	for (i = 1; i <= link_count; i++) {
		product = 1
		for (j = split("write_512 write_4k write_64k write_1m send_lat rc_lat rc_bw_4k rc_bw_64k", eight); j; j--)
			product *= ratio(links[i] " " eight[j])
		if (product)
			column[i] = short(product ^ (1 / 8))
	}
	print_columns("Geometric mean of eight", CASE_WIDTH)
}

# Each figure is how many times better, its range, and then our figure and the peer's.
function print_group(groups, label,    i, key, printed, count) {
	for (i = 1; i <= key_count; i++) {
		if (group[key = keys[i]] !~ groups || printed[name[key]]++)
			continue
		if (!count++)
			print_link_heading(label, CASE_WIDTH)
		print_case(name[key], unit[key])
	}
	return count
}

function tally(link, label, factor) {
	logarithms[link, label] += log(factor)
	tallied[link, label]++
}

# A cell's name is its operation, shape, wait, size and signalling.
function take_cell(key,    part, i) {
	cell[++cell_count] = key
	split(name[key], part, "_")
	size[key] = part[4] + 0
	stream[key] = part[2] == "trip" ? "" : link_of[key] part[1] part[2] part[3] part[5]
	tally(link_of[key], "matrix", ratio(key))
	lost[link_of[key]] += ratio(key) < 1
	tally(link_of[key], "CPU", median("their CPU" key) / median("our CPU" key))
	for (i in part)
		tally(link_of[key], part[i], ratio(key))
	print (cell_count == 1 ? cell_heading() "\n" : "") cell_row(key) >cells
	print link_of[key], part[1], part[2], part[3], part[4], part[5], ratio(key) >ratios
}

function print_means(    label, count, i, j, link) {
	print_link_heading("Geometric mean", MEAN_WIDTH)
	count = split("matrix CPU write read send ud long short trip poll block epoll all few", label)
	for (i = 1; i <= count; i++) {
		for (j = 1; j <= link_count; j++) {
			if (tallied[link = links[j], label[i]])
				column[j] = short(exp(logarithms[link, label[i]] / tallied[link, label[i]]))
		}
		print_columns(label[i], MEAN_WIDTH)
	}
	for (j = 1; j <= link_count; j++) {
		if (tallied[link = links[j], "matrix"])
			column[j] = lost[link] + 0 " of " tallied[link, "matrix"]
	}
	print_columns("Cells where TCP wins", MEAN_WIDTH)
}

# Puts the keys of score in `sorted`, the lowest first, and gives their number.
function sort_keys(score, sorted,    key, i, count) {
	for (key in score) {
		for (i = ++count; i > 1 && score[sorted[i - 1]] > score[key]; i--)
			sorted[i] = sorted[i - 1]
		sorted[i] = key
	}
	return count + 0
}

function print_worst_cells(link,    i, score, sorted, count) {
	for (i = 1; i <= cell_count; i++) {
		if (link_of[cell[i]] == link)
			score[cell[i]] = ratio(cell[i])
	}
	count = sort_keys(score, sorted)
	for (i = 1; i <= count && (i <= WORST_CELLS || count <= FEW_CELLS); i++)
		print cell_row(sorted[i])
}

function is_smaller_size(other, key) {
	return stream[key] && stream[other] == stream[key] && size[other] < size[key]
}

function is_long_run(other, key,    long_key) {
	long_key = key
	return sub(/_short_/, "_long_", long_key) && other == long_key
}

# Lists the cells that fall furthest below the fastest that they should keep up with.
function print_falls(link, cliffs,    i, j, key, other, share, score, above, sorted, count, compared) {
	for (i = 1; i <= cell_count; i++) {
		if (link_of[key = cell[i]] != link)
			continue
		for (j = 1; j <= cell_count; j++) {
			other = cell[j]
			if (!(cliffs ? is_smaller_size(other, key) : is_long_run(other, key)))
				continue
			compared = 1
			share = median("ours" key) / median("ours" other)
			if (share < (key in score ? score[key] : STEEP)) {
				score[key] = share
				above[key] = other
			}
		}
	}
	count = sort_keys(score, sorted)
	if (compared)
		printf "\n%s: %d cells get less than %s of %s.\n", link, count, STEEP,
			cliffs ? "a smaller size's bandwidth" : "their long run's bandwidth"
	for (i = 1; i <= count && i <= WORST_CELLS / 2; i++)
		printf "- %s: %s of %s\n", name[sorted[i]], short(score[sorted[i]]), name[above[sorted[i]]]
}

END {
	if (print_group("stock|wire_size", "Stock programs")) {
		print_case("send_trip_epoll_64_all", "us")
		print_mean_of_eight()
	}
	print_group("control", "Control path")
	print_group("floors", "Beside the floor")
	for (i = 1; i <= key_count; i++) {
		if (group[keys[i]] == "matrix")
			take_cell(keys[i])
	}
	if (!cell_count)
		exit
	print cell_heading()
	for (i = 1; i <= link_count; i++)
		print_worst_cells(links[i])
	print_means()
	for (i = 1; i <= link_count; i++) {
		print_falls(links[i], 1)
		print_falls(links[i], 0)
	}
}
