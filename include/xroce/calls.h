/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls that a fault rule can fail: all that have a way to say so. */
#pragma once

/*
 * X(call, other names). Those are the same call to a rule, since rdma-core's headers choose among
 * them for the program.
 */
#define XROCE_CALLS(X)                                                                 \
	X(ibv_get_device_list, "")                                                     \
	X(ibv_open_device, "")                                                         \
	X(ibv_close_device, "")                                                        \
	X(ibv_query_device, "ibv_query_device_ex")                                     \
	X(ibv_query_rt_values_ex, "")                                                  \
	X(ibv_query_port, "")                                                          \
	X(ibv_query_port_speed, "")                                                    \
	X(ibv_query_gid, "ibv_query_gid_ex")                                           \
	X(ibv_query_gid_type, "")                                                      \
	X(ibv_query_gid_table, "")                                                     \
	X(ibv_query_pkey, "")                                                          \
	X(ibv_get_pkey_index, "")                                                      \
	X(ibv_get_async_event, "")                                                     \
	X(ibv_get_cq_event, "")                                                        \
	X(ibv_create_comp_channel, "")                                                 \
	X(ibv_destroy_comp_channel, "")                                                \
	X(ibv_alloc_pd, "")                                                            \
	X(ibv_alloc_parent_domain, "")                                                 \
	X(ibv_dealloc_pd, "")                                                          \
	X(ibv_alloc_td, "")                                                            \
	X(ibv_dealloc_td, "")                                                          \
	X(ibv_open_xrcd, "")                                                           \
	X(ibv_close_xrcd, "")                                                          \
	X(ibv_reg_mr, "ibv_reg_mr_iova ibv_reg_mr_iova2 ibv_reg_mr_ex ibv_reg_buf_mr") \
	X(ibv_dereg_mr, "")                                                            \
	X(ibv_rereg_mr, "")                                                            \
	X(ibv_advise_mr, "")                                                           \
	X(ibv_alloc_dm, "")                                                            \
	X(ibv_free_dm, "")                                                             \
	X(ibv_memcpy_to_dm, "")                                                        \
	X(ibv_memcpy_from_dm, "")                                                      \
	X(ibv_reg_dm_mr, "")                                                           \
	X(ibv_alloc_buf, "")                                                           \
	X(ibv_alloc_mw, "")                                                            \
	X(ibv_dealloc_mw, "")                                                          \
	X(ibv_bind_mw, "")                                                             \
	X(ibv_create_cq, "ibv_create_cq_ex")                                           \
	X(ibv_resize_cq, "")                                                           \
	X(ibv_destroy_cq, "")                                                          \
	X(ibv_poll_cq, "ibv_start_poll ibv_next_poll")                                 \
	X(ibv_req_notify_cq, "")                                                       \
	X(ibv_create_srq, "ibv_create_srq_ex")                                         \
	X(ibv_modify_srq, "")                                                          \
	X(ibv_query_srq, "")                                                           \
	X(ibv_destroy_srq, "")                                                         \
	X(ibv_get_srq_num, "")                                                         \
	X(ibv_create_qp, "ibv_create_qp_ex")                                           \
	X(ibv_open_qp, "")                                                             \
	X(ibv_modify_qp, "")                                                           \
	X(ibv_query_qp, "")                                                            \
	X(ibv_destroy_qp, "")                                                          \
	X(ibv_post_send, "ibv_wr_complete")                                            \
	X(ibv_post_recv, "")                                                           \
	X(ibv_post_srq_recv, "")                                                       \
	X(ibv_create_ah, "ibv_create_ah_from_wc")                                      \
	X(ibv_destroy_ah, "")                                                          \
	X(ibv_init_ah_from_wc, "")                                                     \
	X(ibv_resolve_eth_l2_from_gid, "")                                             \
	X(ibv_attach_mcast, "")                                                        \
	X(ibv_detach_mcast, "")                                                        \
	X(rdma_get_devices, "")                                                        \
	X(rdma_getaddrinfo, "")                                                        \
	X(rdma_resolve_addrinfo, "")                                                   \
	X(rdma_query_addrinfo, "")                                                     \
	X(rdma_create_event_channel, "")                                               \
	X(rdma_get_cm_event, "")                                                       \
	X(rdma_ack_cm_event, "")                                                       \
	X(rdma_write_cm_event, "")                                                     \
	X(rdma_create_id, "")                                                          \
	X(rdma_destroy_id, "")                                                         \
	X(rdma_migrate_id, "")                                                         \
	X(rdma_set_option, "")                                                         \
	X(rdma_set_local_ece, "")                                                      \
	X(rdma_get_remote_ece, "")                                                     \
	X(rdma_bind_addr, "")                                                          \
	X(rdma_listen, "")                                                             \
	X(rdma_resolve_addr, "")                                                       \
	X(rdma_resolve_route, "")                                                      \
	X(rdma_connect, "")                                                            \
	X(rdma_accept, "")                                                             \
	X(rdma_reject, "")                                                             \
	X(rdma_reject_ece, "")                                                         \
	X(rdma_establish, "")                                                          \
	X(rdma_notify, "")                                                             \
	X(rdma_disconnect, "")                                                         \
	X(rdma_create_ep, "")                                                          \
	X(rdma_get_request, "")                                                        \
	X(rdma_init_qp_attr, "")                                                       \
	X(rdma_create_qp, "rdma_create_qp_ex")                                         \
	X(rdma_create_srq, "rdma_create_srq_ex")                                       \
	X(rdma_join_multicast, "rdma_join_multicast_ex")                               \
	X(rdma_leave_multicast, "")

#define XROCE_CALL_NUMBER(name, others) CALL_##name,

enum xroce_call {
	XROCE_NO_CALL,
	XROCE_CALLS(XROCE_CALL_NUMBER) XROCE_CALL_END
};
