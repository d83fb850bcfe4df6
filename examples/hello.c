/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One side offers a text, and the other fetches it with an RDMA READ. Nothing here is particular
 * to xroce.
 *
 *	cc hello.c -o hello -lrdmacm -libverbs
 *	xroce run -- ./hello offer "Hello, RDMA"
 *	xroce run -- ./hello fetch 192.0.2.1
 */
#include <endian.h>
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Goes to the client as the connection's private data, big-endian. */
struct location {
	uint64_t address;
	uint32_t length;
	uint32_t key;
};

static struct rdma_cm_id *create_endpoint(const char *host, int flags)
{
	struct rdma_addrinfo hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP }, *address;
	struct ibv_qp_init_attr qp = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 }
	};
	struct rdma_cm_id *id;

	if (rdma_getaddrinfo(host, "7471", &hints, &address))
		errx(1, "cannot resolve %s", host);
	if (rdma_create_ep(&id, address, NULL, &qp))
		err(1, "rdma_create_ep");
	rdma_freeaddrinfo(address);
	return id;
}

static void offer(char *text)
{
	struct rdma_cm_id *listener = create_endpoint("0.0.0.0", RAI_PASSIVE), *id;
	struct rdma_cm_event *disconnected;

	if (rdma_listen(listener, 1))
		err(1, "rdma_listen");
	fputs("Waiting for a client.\n", stderr);
	if (rdma_get_request(listener, &id))
		err(1, "rdma_get_request");

	struct ibv_mr *region = rdma_reg_read(id, text, strlen(text) + 1);

	if (!region)
		err(1, "rdma_reg_read");

	struct location where = { htobe64((uintptr_t)text), htobe32(region->length),
				  htobe32(region->rkey) };
	struct rdma_conn_param reply = { .private_data = &where,
					 .private_data_len = sizeof(where),
					 .responder_resources = 1 };

	/* The READ is served while this thread sleeps. */
	if (rdma_accept(id, &reply) || rdma_get_cm_event(id->channel, &disconnected))
		err(1, "rdma_accept");
	rdma_ack_cm_event(disconnected);
	rdma_dereg_mr(region);
	rdma_destroy_ep(id);
	rdma_destroy_ep(listener);
}

static void fetch(const char *host)
{
	struct rdma_cm_id *id = create_endpoint(host, 0);
	struct location where;
	struct ibv_wc done;

	if (rdma_connect(id, NULL))
		err(1, "rdma_connect");
	memcpy(&where, id->event->param.conn.private_data, sizeof(where));

	size_t length = be32toh(where.length);
	char *text = calloc(length + 1, 1);
	struct ibv_mr *region = text ? rdma_reg_msgs(id, text, length) : NULL;

	if (!region ||
	    rdma_post_read(id, NULL, text, length, region, IBV_SEND_SIGNALED,
			   be64toh(where.address), be32toh(where.key)) ||
	    rdma_get_send_comp(id, &done) < 0)
		err(1, "RDMA READ");
	if (done.status != IBV_WC_SUCCESS)
		errx(1, "RDMA READ: %s", ibv_wc_status_str(done.status));
	puts(text);
	rdma_disconnect(id);
	rdma_dereg_mr(region);
	rdma_destroy_ep(id);
	free(text);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "offer"))
		offer(argv[2]);
	else if (argc == 3 && !strcmp(argv[1], "fetch"))
		fetch(argv[2]);
	else
		errx(2, "usage: hello offer TEXT | hello fetch ADDRESS");
	return 0;
}
