/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/doctor/roce.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cli/doctor/finding.h"
#include "cli/report.h"
#include "cmdline/text.h"

#define PATIENCE (5 * SECOND)

enum {
	SENT = XROCE_TEST_ROUNDS * XROCE_TEST_GROUP
};

static int run_test(const struct device *device, uint32_t sgid_index, const uint8_t *dgid,
		    struct xroce_reply *reply)
{
	struct xroce_request request = { .op = XROCE_OP_TEST_PATH,
					 .address.sgid_index = sgid_index };
	uint64_t deadline = clock_now() + PATIENCE;
	int error;

	memcpy(request.address.gid, dgid, sizeof(request.address.gid));
	while ((error = protocol_call(device->fd, &request, NULL, reply, NULL)) == EAGAIN &&
	       clock_now() < deadline)
		clock_sleep(20 * MILLISECOND);
	return error;
}

static int by_payload(const void *one, const void *other)
{
	return (int)((const struct xroce_test_size *)one)->payload -
	       (int)((const struct xroce_test_size *)other)->payload;
}

static const char *tallies(const struct xroce_path_test *test, bool of_gso)
{
	const char *text = "";

	for (const struct xroce_test_size *size = test->sizes;
	     size < test->sizes + test->size_count; size++)
		text = text_format("%s%s%u at %u%s", text, *text ? ", " : "",
				   of_gso ? size->gso_buffers.packets : size->singles.packets,
				   size->payload, *text ? "" : " bytes");
	return text_format("Of %u packets, these were answered: %s.", SENT, text);
}

static void judge_singles(const struct xroce_path_test *test)
{
	unsigned int fewest = SENT;

	for (uint32_t i = 0; i < test->size_count; i++)
		fewest = MIN(fewest, test->sizes[i].singles.packets);
	if (fewest == SENT)
		finding(FINE, "singles", "%s", tallies(test, false));
	else if (fewest)
		finding(NOTE, "singles", "%s The path loses packets.", tallies(test, false));
	else
		finding(FAIL, "singles", "%s Check the MTU of the peer and of every hop.",
			tallies(test, false));
}

static void judge_gso(const struct doctor_target *target, const struct xroce_path_test *test)
{
	bool fail = false, lose = false;

	for (uint32_t i = 0; i < test->size_count; i++) {
		fail |= xroce_only_gso_fails(&test->sizes[i]);
		lose |= test->sizes[i].gso_buffers.packets < SENT;
	}
	if (!fail)
		finding(lose ? NOTE : FINE, "trains", "%s", tallies(test, true));
	else if (target->device->info.splits_gso)
		finding(NOTE, "trains", "%s xroce has noticed, and splits them in software.",
			tallies(test, true));
	else
		finding(FAIL, "trains",
			"%s The NIC or the path drops trains, or changes their IPv4 IDs. xroce splits "
			"them once an RC QP suffers. To spare UC and UD too, start the device with "
			"`--no-trains`.",
			tallies(test, true));
}

bool check_roce(const struct doctor_target *target, uint32_t sgid_index, const uint8_t *dgid)
{
	struct xroce_reply reply = { 0 };
	struct xroce_path_test *test = &reply.path_test;

	if (run_test(target->device, sgid_index, dgid, &reply)) {
		finding(NOTE, "RoCE", "None was sent: %s.", printable(reply.reason));
		return false;
	}
	if (!test->sizes[0].singles.packets && !test->sizes[0].gso_buffers.packets) {
		finding(NOTE, "RoCE",
			"%s does not answer RoCE. Has it a device up? `xroce status` or `rdma link` "
			"there says. If so, UDP port 4791 is blocked or rewritten on the way, or its "
			"adapter ignores this test.",
			gid_text(dgid));
		return false;
	}
	struct json_object *report = report_require(target->device);

	finding(FINE, "RoCE", "%s answers, %s.", gid_text(dgid),
		test->peer_is_xroce ? "and is xroce"
				    : "but is not xroce, so only small packets are tried");
	test->size_count = MIN(test->size_count, XROCE_TEST_SIZES);
	qsort(test->sizes, test->size_count, sizeof(*test->sizes), by_payload);
	judge_singles(test);
	if (member_flag(report, "trains"))
		judge_gso(target, test);
	json_object_put(report);
	return true;
}
