/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroce capture: writes what the device sends and receives as a pcap file. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/frames.h"
#include "cli/records.h"
#include "cmdline/text.h"
#include "protocol/network.h"

enum {
	OPTION_WRITE,
	OPTION_COUNT
};

enum {
	SNAPSHOT_LENGTH = 262144
};

#define VERDICT_NAME(name, help) #name,
static const char *const verdict_names[] = { XROCE_VERDICTS(VERDICT_NAME) };

struct capture {
	pcap_dumper_t *dumper;
	const struct xroce_capture_record *record;
	uint64_t clock_offset; /* from the monotonic clock to the calendar's */
	uint64_t limit;
	uint64_t end; /* later records are left out */
	uint64_t packets;
	uint64_t outgoing;
	uint64_t by_verdict[XROCE_VERDICT_COUNT];
	int write_error;
};

static volatile sig_atomic_t interrupted;

static void interrupt(int signal)
{
	interrupted = signal;
}

static void write_frame(void *context, const uint8_t *frame, size_t size)
{
	struct capture *capture = context;
	struct timespec time = to_timespec(capture->record->time + capture->clock_offset);
	/* In a file with nanosecond precision, tv_usec holds nanoseconds. */
	struct pcap_pkthdr header = { { time.tv_sec, time.tv_nsec }, size, size };

	if (capture->packets == capture->limit || capture->write_error)
		return;
	pcap_dump((u_char *)capture->dumper, &header, frame);
	if (ferror(pcap_dump_file(capture->dumper)))
		capture->write_error = errno;
	capture->packets++;
	capture->outgoing += capture->record->outgoing;
	capture->by_verdict[capture->record->verdict]++;
}

static bool is_over(struct capture *capture)
{
	if (interrupted && capture->end == NEVER)
		capture->end = clock_now();
	return capture->packets == capture->limit || capture->write_error;
}

static bool take_record(void *context, const struct xroce_capture_record *record)
{
	struct capture *capture = context;

	capture->record = record;
	if (is_over(capture) || record->time > capture->end)
		return false;
	record_to_frames(record, write_frame, capture);
	return true;
}

/* The frames hold every user's data, so a new file is for the one who asked for it. */
static FILE *open_output(const char *path)
{
	if (!strcmp(path, "-"))
		return fdopen(dup(STDOUT_FILENO), "w");

	const char *user = getenv("SUDO_UID");
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);

	if (fd < 0)
		return errno == EEXIST ? fopen(path, "w") : NULL;
	if (user && !geteuid() && fchown(fd, strtoul(user, NULL, 10), -1))
		notice("%s stays root's: %s", printable(path), strerror(errno));
	return fdopen(fd, "w");
}

static pcap_dumper_t *open_dumper(const char *path)
{
	pcap_t *format = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, SNAPSHOT_LENGTH,
							      PCAP_TSTAMP_PRECISION_NANO);
	FILE *file = format ? open_output(path) : NULL;
	pcap_dumper_t *dumper = file ? pcap_dump_fopen(format, file) : NULL;

	if (!dumper)
		die("cannot write %s: %s", printable(path), strerror(errno));
	return dumper;
}

static void copy_frames(struct capture *capture, struct records *records, int daemon_fd)
{
	struct pollfd events[] = { { records->fd, POLLIN, 0 }, { daemon_fd, POLLIN, 0 } };

	for (bool last = false; !last && !is_over(capture);) {
		poll(events, ARRAY_SIZE(events), records->poll_ms);
		last = interrupted || events[1].revents;
		records_read(records);
		if (pcap_dump_flush(capture->dumper) && !capture->write_error)
			capture->write_error = errno;
	}
	if (events[1].revents)
		notice("the device's daemon has stopped, which ends the capture.");
}

static void summarize(const struct capture *capture, uint64_t missed)
{
	fprintf(stderr, "%" PRIu64 " packets captured: %" PRIu64 " sent, %" PRIu64 " received\n",
		capture->packets, capture->outgoing, capture->packets - capture->outgoing);
	for (size_t i = 0; i < ARRAY_SIZE(verdict_names); i++)
		if (capture->by_verdict[i] && strstr(verdict_names[i], "_drop_"))
			fprintf(stderr, "%" PRIu64 " of them dropped by xroce: %s\n",
				capture->by_verdict[i], verdict_names[i]);
	fprintf(stderr, "%" PRIu64 " frames or trains missed by the capture\n", missed);
}

static int run_capture(const struct arguments *arguments)
{
	const char *path = arguments->options[OPTION_WRITE];
	const char *count = arguments->options[OPTION_COUNT];
	struct capture capture = { .end = NEVER, .limit = UINT64_MAX };
	/* A second signal ends a capture whose reader has stalled. */
	const struct sigaction on_signal = { .sa_handler = interrupt,
					     .sa_flags = SA_RESTART | SA_RESETHAND };
	struct timespec now;
	struct records records;

	if (!path)
		usage_error("capture needs -w FILE, or -w - for standard output.");
	if (!strcmp(path, "-") && isatty(STDOUT_FILENO))
		usage_error("a capture is binary. Pipe it: xroce capture -w - | tshark -r -");
	if (count)
		capture.limit = parse_number("--count", count, 1, UINT64_MAX);
	require_owner("A capture shows every user's data, so it");

	/* Each of a private network's devices shows them all. */
	const struct device *device = private_network.host
					      ? devices_require(arguments->operands[0])->devices
					      : device_require(arguments->operands[0]);

	records_open(&records, device, take_record, &capture);
	capture.dumper = open_dumper(path);
	clock_gettime(CLOCK_REALTIME, &now);
	capture.clock_offset = now.tv_sec * SECOND + now.tv_nsec - clock_now();
	sigaction(SIGINT, &on_signal, NULL);
	sigaction(SIGTERM, &on_signal, NULL);
	signal(SIGPIPE, SIG_IGN);

	fprintf(stderr, "Capturing on %s. Ctrl-C ends it.\n",
		private_network.host ? "the private network"
				     : text_format("%s (%s)", device->info.name,
						   printable(device->info.ifname)));
	copy_frames(&capture, &records, device->fd);
	/* A reader that has seen enough is no failure. */
	if (capture.write_error && capture.write_error != EPIPE)
		die("cannot write %s: %s", printable(path), strerror(capture.write_error));
	summarize(&capture, records_missed(&records));
	pcap_dump_close(capture.dumper);
	records_close(&records);
	return EXIT_SUCCESS;
}

const struct command capture_command = {
	.name = "capture",
	.operands = "-w FILE [DEVICE]",
	.summary = "record the device's frames, also those that tcpdump misses",
	.details = "Records both directions as they are on the wire, in pcap format. Same-host\n"
		   "traffic and frames that xroce drops are included. On XDP it needs root:\n"
		   "  sudo xroce capture -w - | tshark --disable-protocol rpcordma -r -",
	.options = {
		[OPTION_WRITE] = { "write", 'w', "FILE", "where to write; - is standard output" },
		[OPTION_COUNT] = { "count", 'c', "N", "stop after N packets" },
	},
	.max_operands = 1,
	.run = run_capture,
};
