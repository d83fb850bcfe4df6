/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/udp_sockets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool parse(const char *line, struct udp_socket_entry *entry)
{
	char address[33], port[8], user[16];

	if (sscanf(line, "%*s %32[^:]:%7s %*s %*s %*s %*s %*s %15s", address, port, user) != 3)
		return false;
	entry->ipv4 = strlen(address) == 2 * sizeof(in_addr_t) ? strtoul(address, NULL, 16) : 0;
	entry->port = strtoul(port, NULL, 16);
	entry->uid = strtoul(user, NULL, 10);
	return true;
}

bool udp_sockets_find(bool (*matches)(const struct udp_socket_entry *entry, void *context),
		      void *context)
{
	static const char *const tables[] = { "/proc/thread-self/net/udp",
					      "/proc/thread-self/net/udp6" };
	struct udp_socket_entry entry;
	bool found = false;
	char line[512];

	for (size_t i = 0; i < ARRAY_SIZE(tables) && !found; i++) {
		FILE *table = fopen(tables[i], "re");

		if (!table)
			continue;
		while (!found && fgets(line, sizeof(line), table))
			found = parse(line, &entry) && matches(&entry, context);
		fclose(table);
	}
	return found;
}
