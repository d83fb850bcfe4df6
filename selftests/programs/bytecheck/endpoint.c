/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One side's verbs objects. */
#include <dirent.h>
#include <fcntl.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../common/side_socket.h"
#include "bytecheck.h"

/* Just short of the wrap, and with high bits that the device must ignore. */
#define FIRST_PSN 0xa5ffff00
#define AMPLE_BUFFER (1 << 20)

struct greeting {
	union ibv_gid gid;
	uint32_t qpn, srqn, mtu, small_buffer;
};

static void register_arena(struct endpoint *endpoint)
{
	const struct options *options = endpoint->options;
	struct ibv_alloc_dm_attr dm = { .length = arena_size(options), .log_align_req = 3 };
	int access = FULL_ACCESS | (options->windows ? IBV_ACCESS_MW_BIND : 0);
	size_t size = arena_size(options);

	endpoint->arena = made(malloc(size));
	endpoint->address = (uintptr_t)endpoint->arena;
	if (options->memory == MEMORY_ON_DEMAND || options->memory == MEMORY_IMPLICIT)
		access |= IBV_ACCESS_ON_DEMAND;

	if (options->memory == MEMORY_DEVICE && endpoint->side == SERVER) {
		endpoint->dm = made(ibv_alloc_dm(endpoint->context, &dm));
		endpoint->mr = made(ibv_reg_dm_mr(endpoint->pd, endpoint->dm, 0, size,
						  access | IBV_ACCESS_ZERO_BASED));
		endpoint->address = 0;
	} else if (options->memory == MEMORY_IMPLICIT) {
		endpoint->mr = made(ibv_reg_mr(endpoint->pd, NULL, SIZE_MAX, access));
	} else {
		endpoint->mr = made(ibv_reg_mr(endpoint->pd, endpoint->arena, size, access));
	}
	if (options->windows && endpoint->side == SERVER) {
		endpoint->windows[0] = made(ibv_alloc_mw(endpoint->pd, IBV_MW_TYPE_1));
		endpoint->windows[1] = made(ibv_alloc_mw(endpoint->pd, IBV_MW_TYPE_2));
	}
}

static void create_shared_queue(struct endpoint *endpoint)
{
	struct ibv_xrcd_init_attr domain = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = MAX_REQUESTS, .max_sge = most_pieces(endpoint->options) },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
		.srq_type = IBV_SRQT_BASIC,
		.pd = endpoint->pd,
	};

	if (endpoint->options->service == SERVICE_XRC) {
		init.comp_mask |= IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
		init.srq_type = IBV_SRQT_XRC;
		init.xrcd = endpoint->xrcd = made(ibv_open_xrcd(endpoint->context, &domain));
		init.cq = endpoint->cq;
	}
	endpoint->srq = made(ibv_create_srq_ex(endpoint->context, &init));
}

static uint64_t send_operations(const struct options *options)
{
	uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (options->service != SERVICE_UD)
		operations |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	if (options->service == SERVICE_RC || options->service == SERVICE_XRC)
		operations |= IBV_QP_EX_WITH_RDMA_READ;
	if (options->atomics)
		operations |=
			IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	if (options->atomic_write)
		operations |= IBV_QP_EX_WITH_ATOMIC_WRITE;
	if (options->windows)
		operations |= IBV_QP_EX_WITH_SEND_WITH_INV;
	return operations;
}

static void create_queue_pair(struct endpoint *endpoint)
{
	static const enum ibv_qp_type types[] = {
		[SERVICE_RC] = IBV_QPT_RC,
		[SERVICE_UC] = IBV_QPT_UC,
		[SERVICE_UD] = IBV_QPT_UD,
		[SERVICE_XRC] = IBV_QPT_XRC_SEND,
	};
	struct ibv_qp_init_attr_ex init = {
		.qp_type = types[endpoint->options->service],
		.send_cq = endpoint->cq,
		.recv_cq = endpoint->cq,
		.srq = endpoint->srq,
		.cap = { MAX_REQUESTS, MAX_REQUESTS, MAX_PIECES, MAX_PIECES, MAX_INLINE },
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = endpoint->pd,
	};

	if (endpoint->options->wr_interface && endpoint->side == CLIENT) {
		init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		init.send_ops_flags = send_operations(endpoint->options);
	}
	if (endpoint->xrcd)
		init = (struct ibv_qp_init_attr_ex){
			.qp_type = IBV_QPT_XRC_RECV,
			.comp_mask = IBV_QP_INIT_ATTR_XRCD,
			.xrcd = endpoint->xrcd,
		};
	endpoint->qp = made(ibv_create_qp_ex(endpoint->context, &init));
}

static int socket_option(int fd, int level, int name)
{
	int value = 0;

	return getsockopt(fd, level, name, &value, &(socklen_t){ sizeof(value) }) ? 0 : value;
}

/*
 * net.core.rmem_max caps the socket link's buffer, and no verb tells of it. Only that link has a
 * socket with UDP_GRO. The kernel doubles what it grants.
 */
static bool has_small_buffer(void)
{
	DIR *descriptors = made(opendir("/proc/self/fd"));
	bool small = false;

	for (struct dirent *entry; !small && (entry = readdir(descriptors));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		small = socket_option(fd, SOL_UDP, UDP_GRO) &&
			socket_option(fd, SOL_SOCKET, SO_RCVBUF) / 2 < AMPLE_BUFFER;
	}
	closedir(descriptors);
	return small;
}

static void connect_to_peer(struct endpoint *endpoint)
{
	const struct options *options = endpoint->options;
	struct greeting ours = { .qpn = endpoint->qp->qp_num }, theirs;
	struct ibv_port_attr port;
	struct ibv_qp_attr attr;

	done(ibv_query_port(endpoint->context, 1, &port));
	done(ibv_query_gid(endpoint->context, 1, options->gid_index, &ours.gid));
	if (endpoint->xrcd)
		done(ibv_get_srq_num(endpoint->srq, &ours.srqn));
	ours.mtu = MIN(128U << port.active_mtu, options->mtu);
	ours.small_buffer = has_small_buffer();

	endpoint->side_socket = side_socket_open(options->server, options->port);
	side_socket_send(endpoint->side_socket, &ours, sizeof(ours));
	side_socket_receive(endpoint->side_socket, &theirs, sizeof(theirs));
	endpoint->mtu = MIN(ours.mtu, theirs.mtu);
	endpoint->small_buffer = endpoint->side == SERVER ? ours.small_buffer : theirs.small_buffer;
	endpoint->peer_qpn = theirs.qpn;
	endpoint->peer_srqn = theirs.srqn;

	attr = connection_to(&theirs.gid, theirs.qpn, options->gid_index);
	attr.path_mtu = __builtin_ctz(endpoint->mtu / 128);
	attr.sq_psn = attr.rq_psn = FIRST_PSN;
	attr.ah_attr.sl = options->sl;
	attr.ah_attr.grh.traffic_class = options->traffic_class;
	done(connect_qp(endpoint->qp, attr));
	if (options->service == SERVICE_UD)
		endpoint->ah = made(ibv_create_ah(endpoint->pd, &attr.ah_attr));
	side_socket_meet(endpoint->side_socket);
}

void endpoint_open(struct endpoint *endpoint, const struct options *options)
{
	*endpoint =
		(struct endpoint){ .options = options, .side = options->server ? CLIENT : SERVER };
	endpoint->context = open_device(options->device);
	endpoint->pd = made(ibv_alloc_pd(endpoint->context));
	endpoint->cq = made(ibv_create_cq(endpoint->context, MAX_REQUESTS, NULL, NULL, 0));
	register_arena(endpoint);
	if (endpoint->side == SERVER && (options->srq || options->service == SERVICE_XRC))
		create_shared_queue(endpoint);
	create_queue_pair(endpoint);
	connect_to_peer(endpoint);
}

void endpoint_close(struct endpoint *endpoint)
{
	struct ibv_wc wc;

	side_socket_meet(endpoint->side_socket);
	close(endpoint->side_socket);
	if (ibv_poll_cq(endpoint->cq, 1, &wc))
		errx(1, "a completion is left over");
	for (int i = 0; i < 2 && endpoint->windows[i]; i++)
		done(ibv_dealloc_mw(endpoint->windows[i]));
	done(ibv_destroy_qp(endpoint->qp));
	if (endpoint->ah)
		done(ibv_destroy_ah(endpoint->ah));
	if (endpoint->srq)
		done(ibv_destroy_srq(endpoint->srq));
	if (endpoint->xrcd)
		done(ibv_close_xrcd(endpoint->xrcd));
	done(ibv_dereg_mr(endpoint->mr));
	if (endpoint->dm)
		done(ibv_free_dm(endpoint->dm));
	done(ibv_destroy_cq(endpoint->cq));
	done(ibv_dealloc_pd(endpoint->pd));
	done(ibv_close_device(endpoint->context));
	free(endpoint->arena);
}

int endpoint_gather(const struct endpoint *endpoint, const struct extent *extent,
		    struct ibv_sge *sges)
{
	for (unsigned int i = 0; i < extent->count; i++)
		sges[i] = (struct ibv_sge){
			.addr = endpoint->address + extent->pieces[i].offset,
			.length = extent->pieces[i].length,
			.lkey = endpoint->mr->lkey,
		};
	return extent->count;
}

struct ibv_wc endpoint_await(struct endpoint *endpoint, uint64_t wr_id, enum ibv_wc_opcode opcode)
{
	struct ibv_wc wc;

	if (!await_completion(endpoint->cq, &wc))
		errx(1, "request %lu did not complete", wr_id);
	if (wc.status != IBV_WC_SUCCESS)
		errx(1, "request %lu: %s", wc.wr_id, ibv_wc_status_str(wc.status));
	if (wc.wr_id != wr_id || wc.opcode != opcode)
		errx(1, "request %lu completed with opcode %d, not request %lu with %d", wc.wr_id,
		     wc.opcode, wr_id, opcode);
	return wc;
}
