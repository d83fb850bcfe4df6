/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One request and its rejection, each with a text as its private data. Runs on any device. */
#include <stdio.h>
#include <string.h>

#include "programs/common/cm_ids.h"

enum {
	PORT = 7501
};

static void print_text(const struct rdma_conn_param *param)
{
	printf("%.*s\n", param->private_data_len, (const char *)param->private_data ?: "");
}

static void reject(struct rdma_event_channel *channel, const char *address, const char *text)
{
	listen_on(channel, address, PORT, 0);

	struct rdma_cm_event *event = expect_event(channel, RDMA_CM_EVENT_CONNECT_REQUEST);

	printf("asked: ");
	print_text(&event->param.conn);
	done(rdma_reject(event->id, text, strlen(text)));
	rdma_ack_cm_event(event);
}

static void be_rejected(struct rdma_event_channel *channel, const char *address, const char *text)
{
	struct rdma_cm_id *id = resolve(new_id(channel, RDMA_PS_TCP), address, PORT);
	struct rdma_conn_param param = { .private_data = text, .private_data_len = strlen(text) };

	give_qp(id, NULL);
	done(rdma_connect(id, &param));

	struct rdma_cm_event *event = expect_event(channel, RDMA_CM_EVENT_REJECTED);

	printf("rejected with status %d: ", event->status);
	print_text(&event->param.conn);
	rdma_ack_cm_event(event);
}

int main(int argc, char **argv)
{
	const char *mode = argc == 4 ? argv[1] : "";

	if (!strcmp(mode, "listen"))
		reject(made(rdma_create_event_channel()), argv[2], argv[3]);
	else if (!strcmp(mode, "connect"))
		be_rejected(made(rdma_create_event_channel()), argv[2], argv[3]);
	else
		errx(2, "usage: cm_reject listen|connect ADDRESS TEXT");
	return 0;
}
