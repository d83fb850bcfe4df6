/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* librdmacm's short way: names to addresses, and addresses to synchronous ids with their QPs. */
#include "rdmacm/private.h"

#include <netdb.h>
#include <rdma/rsocket.h>
#include <stdlib.h>

enum {
	/* Longer than a lost ARP request takes to be repeated. */
	RESOLVE_TIMEOUT_MS = 2000
};

static int copy_address(struct sockaddr **copy, socklen_t *copy_size,
			const struct sockaddr *address, socklen_t size)
{
	if (*copy || !address || !size)
		return 0;
	*copy = malloc(size);
	if (!*copy)
		return -1;
	memcpy(*copy, address, size);
	*copy_size = size;
	return 0;
}

/* Returns 0, -1 with errno, or getaddrinfo()'s error. */
static int look_up(const char *node, const char *service, struct rdma_addrinfo *info)
{
	bool passive = info->ai_flags & RAI_PASSIVE;
	struct addrinfo *found, hints = {
		.ai_flags = (passive ? AI_PASSIVE : 0) |
			    (info->ai_flags & RAI_NUMERICHOST ? AI_NUMERICHOST : 0),
		.ai_family = info->ai_family,
		.ai_socktype = info->ai_qp_type == IBV_QPT_UD ? SOCK_DGRAM : SOCK_STREAM,
	};
	int result = getaddrinfo(node, service, &hints, &found);

	if (result)
		return result;
	info->ai_family = found->ai_family;
	if (passive)
		result = copy_address(&info->ai_src_addr, &info->ai_src_len, found->ai_addr,
				      found->ai_addrlen);
	else
		result = copy_address(&info->ai_dst_addr, &info->ai_dst_len, found->ai_addr,
				      found->ai_addrlen);
	freeaddrinfo(found);
	return result;
}

static void free_info(struct rdma_addrinfo *info)
{
	free(info->ai_src_addr);
	free(info->ai_dst_addr);
	free(info->ai_src_canonname);
	free(info->ai_dst_canonname);
	free(info->ai_route);
	free(info->ai_connect);
	free(info);
}

int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **res)
{
	VERB();
	static const struct rdma_addrinfo no_hints;

	if (!node && !service && !hints)
		return refuse_minus_one(EINVAL, "it takes a node, a service or hints");
	if (!hints)
		hints = &no_hints;
	struct rdma_addrinfo *info = malloc(sizeof(*info));
	bool datagram = hints->ai_qp_type == IBV_QPT_UD || hints->ai_port_space == RDMA_PS_UDP ||
			hints->ai_port_space == RDMA_PS_IPOIB;

	if (!info)
		return -1;
	*info = (struct rdma_addrinfo){ .ai_flags = hints->ai_flags,
					.ai_family = hints->ai_family,
					.ai_qp_type = hints->ai_qp_type,
					.ai_port_space = hints->ai_port_space };
	if (!info->ai_qp_type)
		info->ai_qp_type = datagram ? IBV_QPT_UD : IBV_QPT_RC;
	if (!info->ai_port_space)
		info->ai_port_space = datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
	int result = node || service ? look_up(node, service, info)
				     : copy_address(&info->ai_dst_addr, &info->ai_dst_len,
						    hints->ai_dst_addr, hints->ai_dst_len);

	if (!result)
		result = copy_address(&info->ai_src_addr, &info->ai_src_len, hints->ai_src_addr,
				      hints->ai_src_len);
	if (result)
		free_info(info);
	else
		*res = info;
	return result;
}

void rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
	for (struct rdma_addrinfo *next; res; res = next) {
		next = res->ai_next;
		free_info(res);
	}
}

static int prepare_passive(struct cma_id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
			   const struct ibv_qp_init_attr *attr)
{
	if (rdma_bind_addr(&id->public, info->ai_src_addr))
		return -1;
	if (pd)
		id->public.pd = pd;
	if (attr) {
		id->has_request_qp = true;
		id->request_qp = *attr;
		id->request_qp.qp_type = info->ai_qp_type;
	}
	return 0;
}

static int prepare_active(struct rdma_cm_id *id, const struct rdma_addrinfo *info,
			  struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	if (rdma_resolve_addr(id, info->ai_src_addr, info->ai_dst_addr, RESOLVE_TIMEOUT_MS) ||
	    rdma_resolve_route(id, RESOLVE_TIMEOUT_MS))
		return -1;
	if (!attr)
		return 0;
	attr->qp_type = info->ai_qp_type;
	return rdma_create_qp(id, pd, attr);
}

static int abandon(struct rdma_cm_id *id)
{
	int error = errno;

	rdma_destroy_ep(id);
	return cma_result(error);
}

int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
		   struct ibv_qp_init_attr *qp_init_attr)
{
	VERB();
	struct rdma_cm_id *created;
	int error = cma_create_id(NULL, &created, NULL, res->ai_port_space, res->ai_qp_type);

	if (error)
		return cma_result(error);
	if (res->ai_flags & RAI_PASSIVE ? prepare_passive(cma_id_of(created), res, pd, qp_init_attr)
					: prepare_active(created, res, pd, qp_init_attr))
		return abandon(created);
	*id = created;
	return 0;
}

void rdma_destroy_ep(struct rdma_cm_id *id)
{
	VERB();
	rdma_destroy_qp(id);
	rdma_destroy_srq(id);
	rdma_destroy_id(id);
}

int rdma_get_request(struct rdma_cm_id *listen, struct rdma_cm_id **id)
{
	VERB();
	struct cma_id *listener = cma_id_of(listen);

	if (!listener->synchronous)
		return refuse_minus_one(EINVAL, "the listener has a channel; read its events");
	cma_lock();
	if (cma_unlock_and_complete(listener, 0))
		return -1;
	struct rdma_cm_event *event = listen->event;
	struct ibv_qp_init_attr attr = listener->request_qp;

	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return refuse_minus_one(EINVAL, "the id is not listening");
	listen->event = NULL;
	event->id->event = event;
	if (listener->has_request_qp && rdma_create_qp(event->id, listen->pd, &attr))
		return abandon(event->id);
	*id = event->id;
	return 0;
}

/* The system's rsockets would take our ids for their own private type. */
int rsocket(int domain, int type, int protocol)
{
	VERB();
	(void)domain;
	(void)type;
	(void)protocol;
	return refuse_minus_one(EOPNOTSUPP, "xroce has no rsockets");
}
