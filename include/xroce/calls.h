/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls that a fault rule can fail: all that have a way to say so. */
#pragma once

/*
 * X(call, whether it is about a QP or a peer, other names). Those are the same call to a rule,
 * since rdma-core's headers choose among them for the program.
 */
#define XROCE_CALLS(X)                                                                    \
	X(ibv_get_device_list, 0, "")                                                     \
	X(ibv_open_device, 0, "")                                                         \
	X(ibv_close_device, 0, "")                                                        \
	X(ibv_query_device, 0, "ibv_query_device_ex")                                     \
	X(ibv_query_rt_values_ex, 0, "")                                                  \
	X(ibv_query_port, 0, "")                                                          \
	X(ibv_query_port_speed, 0, "")                                                    \
	X(ibv_query_gid, 0, "ibv_query_gid_ex")                                           \
	X(ibv_query_gid_type, 0, "")                                                      \
	X(ibv_query_gid_table, 0, "")                                                     \
	X(ibv_query_pkey, 0, "")                                                          \
	X(ibv_get_pkey_index, 0, "")                                                      \
	X(ibv_get_async_event, 0, "")                                                     \
	X(ibv_get_cq_event, 0, "")                                                        \
	X(ibv_create_comp_channel, 0, "")                                                 \
	X(ibv_destroy_comp_channel, 0, "")                                                \
	X(ibv_alloc_pd, 0, "")                                                            \
	X(ibv_alloc_parent_domain, 0, "")                                                 \
	X(ibv_dealloc_pd, 0, "")                                                          \
	X(ibv_alloc_td, 0, "")                                                            \
	X(ibv_dealloc_td, 0, "")                                                          \
	X(ibv_open_xrcd, 0, "")                                                           \
	X(ibv_close_xrcd, 0, "")                                                          \
	X(ibv_reg_mr, 0, "ibv_reg_mr_iova ibv_reg_mr_iova2 ibv_reg_mr_ex ibv_reg_buf_mr") \
	X(ibv_dereg_mr, 0, "")                                                            \
	X(ibv_rereg_mr, 0, "")                                                            \
	X(ibv_advise_mr, 0, "")                                                           \
	X(ibv_alloc_dm, 0, "")                                                            \
	X(ibv_free_dm, 0, "")                                                             \
	X(ibv_memcpy_to_dm, 0, "")                                                        \
	X(ibv_memcpy_from_dm, 0, "")                                                      \
	X(ibv_reg_dm_mr, 0, "")                                                           \
	X(ibv_alloc_buf, 0, "")                                                           \
	X(ibv_alloc_mw, 0, "")                                                            \
	X(ibv_dealloc_mw, 0, "")                                                          \
	X(ibv_bind_mw, 1, "")                                                             \
	X(ibv_create_cq, 0, "ibv_create_cq_ex")                                           \
	X(ibv_resize_cq, 0, "")                                                           \
	X(ibv_destroy_cq, 0, "")                                                          \
	X(ibv_poll_cq, 0, "ibv_start_poll ibv_next_poll")                                 \
	X(ibv_req_notify_cq, 0, "")                                                       \
	X(ibv_create_srq, 0, "ibv_create_srq_ex")                                         \
	X(ibv_modify_srq, 0, "")                                                          \
	X(ibv_query_srq, 0, "")                                                           \
	X(ibv_destroy_srq, 0, "")                                                         \
	X(ibv_get_srq_num, 0, "")                                                         \
	X(ibv_create_qp, 0, "ibv_create_qp_ex")                                           \
	X(ibv_open_qp, 0, "")                                                             \
	X(ibv_modify_qp, 1, "")                                                           \
	X(ibv_query_qp, 1, "")                                                            \
	X(ibv_destroy_qp, 1, "")                                                          \
	X(ibv_post_send, 1, "ibv_wr_complete")                                            \
	X(ibv_post_recv, 1, "")                                                           \
	X(ibv_post_srq_recv, 0, "")                                                       \
	X(ibv_create_ah, 0, "ibv_create_ah_from_wc")                                      \
	X(ibv_destroy_ah, 0, "")                                                          \
	X(ibv_init_ah_from_wc, 0, "")                                                     \
	X(ibv_resolve_eth_l2_from_gid, 0, "")                                             \
	X(ibv_attach_mcast, 1, "")                                                        \
	X(ibv_detach_mcast, 1, "")                                                        \
	X(rdma_get_devices, 0, "")                                                        \
	X(rdma_getaddrinfo, 0, "")                                                        \
	X(rdma_resolve_addrinfo, 1, "")                                                   \
	X(rdma_query_addrinfo, 1, "")                                                     \
	X(rdma_create_event_channel, 0, "")                                               \
	X(rdma_get_cm_event, 0, "")                                                       \
	X(rdma_ack_cm_event, 0, "")                                                       \
	X(rdma_write_cm_event, 1, "")                                                     \
	X(rdma_create_id, 0, "")                                                          \
	X(rdma_destroy_id, 1, "")                                                         \
	X(rdma_migrate_id, 1, "")                                                         \
	X(rdma_set_option, 1, "")                                                         \
	X(rdma_set_local_ece, 1, "")                                                      \
	X(rdma_get_remote_ece, 1, "")                                                     \
	X(rdma_bind_addr, 0, "")                                                          \
	X(rdma_listen, 0, "")                                                             \
	X(rdma_resolve_addr, 1, "")                                                       \
	X(rdma_resolve_route, 1, "")                                                      \
	X(rdma_connect, 1, "")                                                            \
	X(rdma_accept, 1, "")                                                             \
	X(rdma_reject, 1, "")                                                             \
	X(rdma_reject_ece, 1, "")                                                         \
	X(rdma_establish, 1, "")                                                          \
	X(rdma_notify, 1, "")                                                             \
	X(rdma_disconnect, 1, "")                                                         \
	X(rdma_create_ep, 0, "")                                                          \
	X(rdma_get_request, 0, "")                                                        \
	X(rdma_init_qp_attr, 1, "")                                                       \
	X(rdma_create_qp, 1, "rdma_create_qp_ex")                                         \
	X(rdma_create_srq, 1, "rdma_create_srq_ex")                                       \
	X(rdma_join_multicast, 1, "rdma_join_multicast_ex")                               \
	X(rdma_leave_multicast, 1, "")

#define XROCE_CALL_NUMBER(name, has_peer, others) CALL_##name,

enum xroce_call {
	XROCE_NO_CALL,
	XROCE_CALLS(XROCE_CALL_NUMBER) XROCE_CALL_END
};
