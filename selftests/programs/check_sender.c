/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * check_sender MESSAGE...: speaks to `xroce check` in the library's stead, so that a test chooses
 * the order and the contents. Each message has one place, in the file $LIBRARY, whose address is
 * its position among the arguments.
 *
 *   error RULE TEXT | note RULE TEXT | provisional RULE SERIAL | withdraw SERIAL
 *   qp QPN STATE [FIELD=NUMBER,...] | gone QPN | noise COUNT | pause
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/network.h"
#include "protocol/socket.h"
#include "xroce/check.h"

#define RULE_NAME(identifier, name, title) name,

static int fd;

static unsigned int index_of(const char *word, const char *const *names, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (!strcmp(word, names[i]))
			return i;
	errx(2, "unknown word %s", word);
}

static unsigned int rule_of(const char *word)
{
	static const char *const names[] = { XROCE_CHECK_RULES(RULE_NAME) };

	return index_of(word, names, ARRAY_SIZE(names));
}

static uint32_t field(const char *fields, const char *name, uint32_t otherwise)
{
	const char *found = strstr(fields, name);

	return found ? strtoul(found + strlen(name), NULL, 0) : otherwise;
}

static void describe_qp(struct xroce_qp_end *end, const char *state, const char *fields)
{
	static const char *const states[] = { "reset", "init", "rtr", "rts", "sqd", "sqe", "err" };

	end->state = index_of(state, states, ARRAY_SIZE(states));
	end->network += field(fields, "network=", 0);
	end->dest_qpn = field(fields, "dest=", 0);
	end->sq_psn = field(fields, "sq=", 0);
	end->rq_psn = field(fields, "rq=", 0);
	end->mtu = field(fields, "mtu=", 1024);
	end->type = field(fields, "type=", IBV_QPT_RC);
	end->max_rd_atomic = field(fields, "reads=", 1);
	end->max_dest_rd_atomic = field(fields, "serves=", 1);
	network_gid(end->sgid, (struct xroce_position){ field(fields, "sgid=", 1), 0 });
	network_gid(end->dgid, (struct xroce_position){ field(fields, "dgid=", 1), 0 });
}

/* Only the fields that choose what is done with it make sense. */
static void send_noise(unsigned long count)
{
	struct xroce_check_message message;

	while (count--) {
		for (size_t i = 0; i < sizeof(message); i++)
			((uint8_t *)&message)[i] = random() | 1;
		message.type = random() % (XROCE_CHECK_QP_GONE + 2);
		message.rule = random() % (RULE_COUNT + 1);
		message.end.network = 0;
		message.end.qpn = random() % 4;
		message.end.dest_qpn = random() % 5;
		message.end.state = random() % IBV_QPS_UNKNOWN;
		if (protocol_send(fd, &message, 1 + random() % sizeof(message), NULL))
			errx(1, "cannot send");
	}
}

static char *next(char ***words)
{
	if (!**words)
		errx(2, "a message lacks a word");
	return *(*words)++;
}

static void fill(struct xroce_check_message *message, const char *kind, char ***words)
{
	if (!strcmp(kind, "qp") || !strcmp(kind, "gone")) {
		message->type = *kind == 'q' ? XROCE_CHECK_QP : XROCE_CHECK_QP_GONE;
		message->end.qpn = strtoul(next(words), NULL, 0);
	} else if (!strcmp(kind, "withdraw")) {
		message->type = XROCE_CHECK_WITHDRAWAL;
		message->serial = strtoul(next(words), NULL, 0);
	} else {
		message->type = *kind == 'p' ? XROCE_CHECK_PROVISIONAL : XROCE_CHECK_FINDING;
		message->is_error = *kind != 'n';
		message->rule = rule_of(next(words));
		strncpy(message->text, next(words), sizeof(message->text) - 1);
		message->serial = strtoul(message->text, NULL, 0);
	}
	if (message->type == XROCE_CHECK_QP) {
		const char *state = next(words);

		describe_qp(&message->end, state,
			    **words && strchr(**words, '=') ? next(words) : "");
	}
}

int main(int argc, char **argv)
{
	if (argc < 2 || protocol_connect_at(getenv(XROCE_CHECK_VARIABLE) ?: "", &fd))
		errx(2, "usage: xroce check -- check_sender MESSAGE...");
	for (char **words = argv + 1; *words;) {
		struct xroce_check_message message = {
			.pid = getpid(),
			.host = private_network.host,
			.name = "check_sender",
			.end.network = private_network.id,
			.place_count = 1,
			.places = { { "sent at", 1, { { words - argv, 0 } } } },
		};
		const char *kind = next(&words);

		if (!strcmp(kind, "pause")) {
			puts("paused");
			fflush(stdout);
			pause();
		} else if (!strcmp(kind, "noise")) {
			send_noise(strtoul(next(&words), NULL, 0));
		} else {
			snprintf(message.files, sizeof(message.files), "%s",
				 getenv("LIBRARY") ?: "/nowhere/sender");
			fill(&message, kind, &words);
			if (protocol_send(fd, &message, sizeof(message), NULL))
				errx(1, "cannot send");
		}
	}
	return 0;
}
