/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroce doctor: whether xroce can run on an interface, and what to do if not. */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/doctor/finding.h"
#include "cli/doctor/interface.h"
#include "cli/doctor/peer.h"
#include "cli/report.h"
#include "cli/xdp/doctor_kernel.h"
#include "cmdline/spelling.h"
#include "cmdline/text.h"
#include "config.h"
#include "host/interface.h"

enum {
	OPTION_SOCKETS
};

enum {
	MAX_SUGGESTIONS = 256
};

static void reject_interface(const char *name)
{
	const struct addrinfo numeric = { .ai_flags = AI_NUMERICHOST };
	const char *names[MAX_SUGGESTIONS];
	struct addrinfo *address;
	unsigned int count = 0;

	for (const struct if_nameindex *each = if_nameindex();
	     each && each->if_name && count < ARRAY_SIZE(names); each++)
		if (!interface_is_internal(each->if_name))
			names[count++] = each->if_name;

	const char *choices = list_choices(names, count);

	if (strpbrk(name, ".:") && !getaddrinfo(name, NULL, &numeric, &address))
		die("%1$s is an address. An interface comes first: `xroce doctor IFACE %1$s`.\n%2$s",
		    printable(name), choices);
	die("this network namespace has no interface \"%s\".%s\n%s", printable(name),
	    did_you_mean(name, names, count), choices);
}

static void check_device(const struct doctor_target *target, const char *trouble)
{
	if (!target->device) {
		if (*trouble)
			finding(NOTE, "daemon", "%s", trouble);
		else
			finding(NOTE, "daemon",
				"None runs on %1$s, so `xroce run` makes a device on UDP sockets. To keep "
				"one, start it with `%2$s %1$s`.",
				target->shown, way_to_start(target));
		return;
	}
	struct json_object *report = report_require(target->device);
	const char *gids = "";

	if (strcmp(member_text(report, "xdp_mode"), "detached") != 0)
		finding(FINE, "daemon", "%s", device_headline(report));
	else
		finding(FAIL, "daemon",
			"Something has detached its XDP program, so nothing arrives. Run "
			"`sudo xroce down %1$s` and `sudo xroce up %1$s`.",
			target->shown);
	for_each_element(gid, member(report, "gids"))
		gids = text_format("%s%s%s is %s%s", gids, *gids ? ", " : "",
				   member_text(gid, "index"), member_text(gid, "address"),
				   strcmp(member_text(gid, "type"), "RoCE v1") ? "" : " (v1)");
	finding(FINE, "GIDs", "%s. No other index is valid, and RoCE always needs one.", gids);
	if (member_length(report, "faults"))
		finding(NOTE, "faults",
			"Fault rules are spoiling packets on purpose. See `xroce fault list`, and "
			"remove them with `%sxroce fault clear`.",
			target->on_sockets ? "" : "sudo ");
	json_object_put(report);
}

static int doctor(const struct arguments *arguments)
{
	refuse_private_network("doctor");

	const char *name = trimmed(arguments->operands[0]);
	const struct device_list *list = devices_find(name);
	struct doctor_target target = { .device = list->count ? list->devices : NULL };
	uint32_t ifindex = target.device ? target.device->info.ifindex : if_nametoindex(name);

	if (!ifindex || interface_query(ifindex, &target.interface))
		reject_interface(name);
	target.shown = printable(target.interface.name);

	target.on_sockets = target.device ? target.device->info.link == XROCE_LINK_SOCKET
					  : !WITH_XDP || arguments->options[OPTION_SOCKETS] ||
						    !target.interface.ethernet;
	target.has_peer = arguments->operands[1];

	if (WITH_XDP && !target.on_sockets && !check_kernel_for_xdp(&target)) {
		printf("\nXDP cannot run here. `xroce run` and `xroce up --sockets` use UDP sockets, which\n"
		       "need none of that. Check them with `xroce doctor --sockets %s`.\n",
		       target.shown);
		return EXIT_FAILURE;
	}
	bool peer_answers = false;

	if (check_interface(&target)) {
		check_device(&target, list->trouble);
		peer_answers =
			target.has_peer && check_peer(&target, trimmed(arguments->operands[1]));
	}
	if (any_check_failed()) {
		printf("\nMend what is marked FAIL, and run this again.\n");
		return EXIT_FAILURE;
	}
	if (target.on_sockets)
		printf("\nxroce can run on %s, with UDP sockets.\n", target.shown);
	else if (geteuid())
		printf("\nxroce can run on %s, as far as can be told without root.\n",
		       target.shown);
	else
		printf("\nxroce can run on %s.\n", target.shown);
	if (target.has_peer && !peer_answers)
		printf("Nothing has shown that RoCE reaches the peer.\n");
	return EXIT_SUCCESS;
}

const struct command doctor_command = {
	.name = "doctor",
	.operands = "IFACE [PEER]",
	.summary = "check that xroce can run on an interface, and reach a peer",
	.details =
		"Checks the kernel, the interface, its driver and its XDP program. With PEER, an\n"
		"address or a host name, it also checks the route and the path MTU, and with a\n"
		"device up on both hosts it sends real RoCE. It changes nothing, and exits 0 when\n"
		"xroce can run there. Some checks need root.",
	.options = {
		[OPTION_SOCKETS] = { "sockets", 0, NULL, "check for a device on UDP sockets, not XDP" },
	},
	.min_operands = 1,
	.max_operands = 2,
	.run = doctor,
};
