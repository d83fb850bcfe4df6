/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroce top: live rates per process and QP. */
#include <curses.h>
#include <langinfo.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/rates.h"
#include "cli/report.h"
#include "cmdline/text.h"

enum {
	OPTION_INTERVAL,
	OPTION_HOST
};

enum {
	GRAPH_TOP = 3,
	GRAPH_HEIGHT = 4,
	HEADING_LINE = GRAPH_TOP + GRAPH_HEIGHT + 1,
	NUMBER_WIDTH = 7,
	NUMBERS_WIDTH = (QUANTITY_COUNT + 1) * NUMBER_WIDTH,
	LEVELS = 8
};

enum {
	COLOUR_TX = 1,
	COLOUR_RX,
	COLOUR_TROUBLE
};

/* Cut at the edge, where curses would wrap. Names may be wide, so what follows overwrites. */
static void put(int line, int column, int attributes, const char *text)
{
	attrset(attributes);
	if (column < COLS && move(line, column) != ERR) {
		clrtoeol();
		insstr(text);
	}
}

/* One line of a graph that is height lines high, with the newest value on the right. */
static const char *graph_line(const float *history, int width, double peak, int line, int height)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const plain[] = { " ", "_", "_", ".", ".", ":", ":", "#", "#" };
	const char *const *marks = strcmp(nl_langinfo(CODESET), "UTF-8") ? plain : blocks;
	char text[HISTORY_LENGTH * sizeof("█")] = "", *end = text;

	for (int age = width - 1; age >= 0; age--) {
		int level = peak ? ceil(history[age] / peak * height * LEVELS) : 0;

		end = stpcpy(end, marks[MIN(MAX(level - line * LEVELS, 0), LEVELS)]);
	}
	return text_format("%s", text);
}

static double peak_of(const float *history, int width)
{
	double peak = 0;

	for (int age = 0; age < width; age++)
		peak = MAX(peak, history[age]);
	return peak;
}

static void draw_graph(const struct meter *device, enum quantity quantity)
{
	const float *history = device->history[quantity];
	int width = MIN(COLS / 2 - 2, HISTORY_LENGTH), column = quantity == TX_BITS ? 0 : width + 2;
	double peak = peak_of(history, width);

	put(GRAPH_TOP - 1, column, A_BOLD,
	    text_format("%s %s bit/s, peak %s", quantity == TX_BITS ? "TX" : "RX",
			scaled(history[0]), scaled(peak)));
	for (int line = 0; line < GRAPH_HEIGHT; line++)
		put(GRAPH_TOP + GRAPH_HEIGHT - 1 - line, column,
		    COLOR_PAIR(quantity == TX_BITS ? COLOUR_TX : COLOUR_RX),
		    graph_line(history, width, peak, line, GRAPH_HEIGHT));
}

static const char *duration_text(double nanoseconds)
{
	bool is_short = nanoseconds < 999.5 * MICROSECOND;
	double value = nanoseconds / (is_short ? MICROSECOND : MILLISECOND);

	if (!nanoseconds)
		return "-";
	return text_format("%.*f%s", value < 9.95, value, is_short ? "us" : "ms");
}

static int label_width(void)
{
	return MAX(MIN(COLS - NUMBERS_WIDTH - 9, 56), 12);
}

/* Whole or not at all. */
static void put_number(int line, int column, int attributes, const char *number)
{
	put(line, column, attributes,
	    column + NUMBER_WIDTH <= COLS ? text_format("%*s", NUMBER_WIDTH, number) : "");
}

static void draw_row(int line, const struct meter *meter, const char *label, int attributes)
{
	int column = label_width();
	int width = MIN(COLS - column - NUMBERS_WIDTH - 1, HISTORY_LENGTH);
	float both[HISTORY_LENGTH];

	put(line, 0, attributes, label);
	for (int i = 0; i < QUANTITY_COUNT; i++, column += NUMBER_WIDTH) {
		bool trouble = i >= RETRANSMISSIONS && meter->rates[i];

		put_number(line, column, attributes | COLOR_PAIR(trouble ? COLOUR_TROUBLE : 0),
			   scaled(ceil(meter->rates[i])));
	}
	put_number(line, column, attributes, duration_text(meter->rtt_ns));
	for (int age = 0; age < HISTORY_LENGTH; age++)
		both[age] = meter->history[TX_BITS][age] + meter->history[RX_BITS][age];
	put(line, column + NUMBER_WIDTH + 1, COLOR_PAIR(COLOUR_TX),
	    graph_line(both, width, peak_of(both, width), 0, 1));
}

static const char *label_of(const struct meter *meter)
{
	struct json_object *report = meter->report;

	if (meter == meter->process)
		return text_format("%s %s", member_text(report, "pid"),
				   member_text(report, "name"));

	const char *qp = text_format(" %8s %s %s", member_qpn(report, "qpn"),
				     member_text(report, "type"), member_text(report, "state"));
	const char *with_peer = text_format("%s %s", qp, peer_address(report));

	/* Half an address would mislead. */
	return member_number(report, "dest_qpn") && (int)strlen(with_peer) <= label_width()
		       ? with_peer
		       : qp;
}

/* Below the heading and the device's own row, and above the footer. */
static int visible_rows(void)
{
	return MAX(LINES - HEADING_LINE - 3, 1);
}

static void draw(const struct meters *meters, size_t first)
{
	struct json_object *report = meters->device.report;
	size_t end = MIN(first + visible_rows(), meters->row_count);

	erase();
	put(0, 0, A_BOLD, device_headline(report));
	draw_graph(&meters->device, TX_BITS);
	draw_graph(&meters->device, RX_BITS);
	put(HEADING_LINE, 0, A_REVERSE,
	    text_format("%-*s TX b/s RX b/s  MSG/s RETX/s DROP/s    RTT %-*s", label_width(),
			"PROCESS / QP", COLS, "HISTORY"));
	draw_row(HEADING_LINE + 1, &meters->device, "all", A_BOLD);
	for (size_t i = first; i < end; i++)
		draw_row(HEADING_LINE + 2 + i - first, meters->rows[i], label_of(meters->rows[i]),
			 meters->rows[i] == meters->rows[i]->process ? A_BOLD : A_NORMAL);
	put(LINES - 1, 0, A_DIM,
	    text_format("q quits%s%s",
			end - first < meters->row_count
				? text_format(" | arrows scroll: rows %zu-%zu of %zu", first + 1,
					      end, meters->row_count)
				: "",
			member_length(report, "faults") ? " | fault rules are on" : ""));
	refresh();
}

static long rows_to_scroll(int key)
{
	switch (key) {
	case KEY_UP:
		return -1;
	case KEY_DOWN:
		return 1;
	case KEY_PPAGE:
		return -visible_rows();
	case KEY_NPAGE:
		return visible_rows();
	default:
		return 0;
	}
}

static void start_screen(void)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		die("top needs a terminal. For scripts there is `xroce stats --json`.");
	if (!newterm(NULL, stdout, stdin))
		die("cannot draw on a terminal of type \"%s\". Try TERM=xterm.",
		    printable(getenv("TERM") ?: ""));
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	start_color();
	use_default_colors();
	init_pair(COLOUR_TX, COLOR_GREEN, -1);
	init_pair(COLOUR_RX, COLOR_CYAN, -1);
	init_pair(COLOUR_TROUBLE, COLOR_RED, -1);
}

static int top(const struct arguments *arguments)
{
	if (arguments->options[OPTION_HOST])
		devices_choose_host(arguments->options[OPTION_HOST]);

	const char *option = arguments->options[OPTION_INTERVAL] ?: "1";
	uint64_t interval = parse_number("--interval", option, 1, 3600) * SECOND, due = 0;
	const struct device *device = device_require(arguments->operands[0]);
	static struct meters meters;
	long first = 0;

	meters_init(&meters);
	start_screen();
	/* A terminal that has hung up gives no key, and no wait for one either. */
	for (int key = ERR; key != 'q' && key != 'Q' && isatty(STDIN_FILENO); key = getch()) {
		uint64_t now = clock_now();

		if (now >= due) {
			struct json_object *report = report_fetch(device);

			if (!report) {
				endwin();
				die("the daemon of %s has stopped.", device->info.name);
			}
			meters_update(&meters, report, now);
			due = now + interval;
		}
		first = MIN(first + rows_to_scroll(key), (long)meters.row_count - visible_rows());
		first = MAX(first, 0);
		draw(&meters, first);
		text_release();
		timeout((due - now) / MILLISECOND + 1);
	}
	endwin();
	return EXIT_SUCCESS;
}

const struct command top_command = {
	.name = "top",
	.operands = "[DEVICE]",
	.summary = "watch throughput, retransmissions and drops per process and QP",
	.details = "Shows payload bits, messages, retransmitted packets and drops per second, and\n"
		   "the round trip, for each process and QP, the busiest first. You see your own\n"
		   "processes; root sees all. The arrow and page keys scroll, and q quits.",
	.options = {
		[OPTION_INTERVAL] = { "interval", 'n', "SECONDS", "the time between updates (default 1)" },
		[OPTION_HOST] = HOST_OPTION,
	},
	.max_operands = 1,
	.run = top,
};
