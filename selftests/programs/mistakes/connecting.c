/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Attributes that a QP cannot take, or that its peer does not share. */
#include <unistd.h>

#include "mistakes.h"
#include "programs/common/side_socket.h"

static struct ibv_qp_attr create_path(void)
{
	create_pair(&a, IBV_QPT_RC);
	return path_to(&b);
}

CASE(skipping_init)
{
	struct ibv_qp_attr attr = create_path();

	if (!wrong)
		done(step_qp(a.qp, attr, IBV_QPS_INIT));
	harmed_if(step_qp(a.qp, attr, IBV_QPS_RTR));
}

CASE(leaving_out_an_attribute)
{
	struct ibv_qp_attr attr = create_path();
	int mask = required_attributes(IBV_QPT_RC, IBV_QPS_INIT);

	attr.qp_state = IBV_QPS_INIT;
	harmed_if(ibv_modify_qp(a.qp, &attr, wrong ? mask & ~IBV_QP_PKEY_INDEX : mask));
}

CASE(addressing_by_lid)
{
	struct ibv_qp_attr attr = create_path();

	if (wrong)
		attr.ah_attr = (struct ibv_ah_attr){ .dlid = 1, .port_num = 1 };
	harmed_if(connect_qp(a.qp, attr));
}

CASE(fixing_the_gid_index)
{
	struct ibv_ah_attr address = create_path().ah_attr;

	if (wrong)
		address.grh.sgid_index = 7;
	a.ah = ibv_create_ah(the.pd, &address);
	harmed_if(!a.ah);
}

CASE(fixing_the_mtu)
{
	struct ibv_qp_attr attr = create_path();
	struct ibv_port_attr port;

	done(ibv_query_port(the.context, 1, &port));
	attr.path_mtu = wrong ? IBV_MTU_4096 : port.active_mtu;
	harmed_if(connect_qp(a.qp, attr));
}

CASE(allowing_remote_write_without_local_write)
{
	int access = IBV_ACCESS_REMOTE_WRITE | (wrong ? 0 : IBV_ACCESS_LOCAL_WRITE);

	deregister_buffer(&a);
	a.mr = ibv_reg_mr(the.pd, a.buffer, BUFFER_SIZE, access);
	harmed_if(!a.mr);
}

CASE(starting_at_another_psn)
{
	struct ibv_qp_attr attr = create_path();

	if (wrong)
		attr.sq_psn = 500;
	connect_with(&a, attr);
}

CASE(connecting_to_another_qpn)
{
	struct ibv_qp_attr attr = create_path();

	if (wrong)
		attr.dest_qp_num ^= 0x800000;
	connect_with(&a, attr);
}

CASE(connecting_to_another_gid)
{
	struct ibv_qp_attr attr = create_path();

	if (wrong)
		attr.ah_attr.grh.dgid.raw[15]++;
	connect_with(&a, attr);
}

CASE(connecting_rc_to_uc)
{
	create_qp(&a, IBV_QPT_RC);
	create_qp(&b, wrong ? IBV_QPT_UC : IBV_QPT_RC);
	connect_with(&a, path_to(&b));
}

CASE(choosing_another_mtu)
{
	struct ibv_qp_attr attr = create_path();

	if (wrong)
		attr.path_mtu = IBV_MTU_512;
	connect_with(&a, attr);
}

CASE(asking_for_more_reads_than_the_peer_serves)
{
	struct ibv_qp_attr attr = create_path();

	attr.max_rd_atomic = wrong ? 2 * READ_DEPTH : READ_DEPTH / 2;
	connect_with(&a, attr);
}

/* A server and a client each choose a first PSN. */
CASE(swapping_the_psns)
{
	int side_socket = side_socket_open(the.server, "18600");
	struct {
		union ibv_gid gid;
		uint32_t qpn, psn;
	} own = { the.gid.gid, 0, the.server ? 500 : 1000 }, peer;
	struct ibv_qp_attr attr;

	create_qp(&a, IBV_QPT_RC);
	own.qpn = a.qp->qp_num;
	side_socket_send(side_socket, &own, sizeof(own));
	side_socket_receive(side_socket, &peer, sizeof(peer));
	attr = connection_to(&peer.gid, peer.qpn, the.gid.gid_index);
	attr.sq_psn = wrong && the.server ? peer.psn : own.psn;
	attr.rq_psn = wrong && the.server ? own.psn : peer.psn;
	done(connect_qp(a.qp, attr));
	side_socket_meet(side_socket);
	close(side_socket);
}
