/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * How an entry point shows its call to the observer: its arguments before it runs, and its result
 * after. The compiler supplies their types.
 */
#pragma once

#include <rdma/rdma_cma.h>

#include "runtime/log.h"
#include "runtime/observer.h"

/* X(identifier, type, what a person calls it). The library makes these for the program. */
#define HANDLE_TYPES(X)                                               \
	X(CONTEXT, struct ibv_context *, "context")                   \
	X(PD, struct ibv_pd *, "PD")                                  \
	X(TD, struct ibv_td *, "thread domain")                       \
	X(XRCD, struct ibv_xrcd *, "XRC domain")                      \
	X(MR, struct ibv_mr *, "region")                              \
	X(MW, struct ibv_mw *, "window")                              \
	X(DM, struct ibv_dm *, "device memory")                       \
	X(AH, struct ibv_ah *, "address handle")                      \
	X(CHANNEL, struct ibv_comp_channel *, "completion channel")   \
	X(CQ, struct ibv_cq *, "CQ")                                  \
	X(SRQ, struct ibv_srq *, "SRQ")                               \
	X(QP, struct ibv_qp *, "QP")                                  \
	X(CM_CHANNEL, struct rdma_event_channel *, "rdma_cm channel") \
	X(CM_ID, struct rdma_cm_id *, "rdma_cm id")                   \
	X(CM_EVENT, struct rdma_cm_event *, "rdma_cm event")

/* X(identifier, type, unused). A pointer to const counts as the same. */
#define POINTER_TYPES(X)                                       \
	X(STRING, char *, )                                    \
	X(INT_POINTER, int *, )                                \
	X(DEVICE, struct ibv_device *, )                       \
	X(DEVICE_LIST, struct ibv_device **, )                 \
	X(DEVICE_ATTR, struct ibv_device_attr *, )             \
	X(DEVICE_ATTR_EX, struct ibv_device_attr_ex *, )       \
	X(PORT_ATTR, struct ibv_port_attr *, )                 \
	X(GID, union ibv_gid *, )                              \
	X(GID_ENTRY, struct ibv_gid_entry *, )                 \
	X(PARENT_INIT, struct ibv_parent_domain_init_attr *, ) \
	X(CQ_INIT_EX, struct ibv_cq_init_attr_ex *, )          \
	X(CQ_POINTER, struct ibv_cq **, )                      \
	X(SRQ_INIT, struct ibv_srq_init_attr *, )              \
	X(SRQ_INIT_EX, struct ibv_srq_init_attr_ex *, )        \
	X(SRQ_ATTR, struct ibv_srq_attr *, )                   \
	X(QP_INIT, struct ibv_qp_init_attr *, )                \
	X(QP_INIT_EX, struct ibv_qp_init_attr_ex *, )          \
	X(QP_ATTR, struct ibv_qp_attr *, )                     \
	X(AH_ATTR, struct ibv_ah_attr *, )                     \
	X(MW_BIND, struct ibv_mw_bind *, )                     \
	X(SEND_WR, struct ibv_send_wr *, )                     \
	X(RECV_WR, struct ibv_recv_wr *, )                     \
	X(WC, struct ibv_wc *, )                               \
	X(ASYNC_EVENT, struct ibv_async_event *, )             \
	X(ADDRESS, struct sockaddr *, )                        \
	X(ADDRINFO, struct rdma_addrinfo *, )                  \
	X(CONN_PARAM, struct rdma_conn_param *, )              \
	X(CM_ID_POINTER, struct rdma_cm_id **, )               \
	X(CM_EVENT_POINTER, struct rdma_cm_event **, )

#define TYPE_NUMBER(identifier, type, name) TYPE_##identifier,

enum value_type {
	HANDLE_TYPES(TYPE_NUMBER) HANDLE_TYPE_COUNT,
	POINTER_TYPES(TYPE_NUMBER) TYPE_POINTER, /* any other */
	TYPE_INTEGER, /* a signed one is extended */
	TYPE_VOID,
};

/* clang-format off */
#define TYPE_CASE(identifier, type, name) type: TYPE_##identifier, const type: TYPE_##identifier,
#define TYPE_OF(value) \
	_Generic(value, HANDLE_TYPES(TYPE_CASE) POINTER_TYPES(TYPE_CASE) struct ibv_cq_ex *: TYPE_CQ, \
		 default: __builtin_classify_type(value) == __builtin_classify_type("") ? TYPE_POINTER : TYPE_INTEGER)
/* clang-format on */

enum {
	MOST_ARGUMENTS = 6
};

struct signature {
	const char *name;
	const char *parameters; /* as in "pd, addr, length" */
	uint8_t result; /* enum value_type */
	uint8_t count;
	uint8_t types[MOST_ARGUMENTS];
};

struct call {
	const struct signature *signature;
	uint64_t arguments[MOST_ARGUMENTS];
	uint64_t result; /* errno goes with it */
	bool runs; /* the observer's */
};

static inline void *call_pointer(const struct call *call, unsigned int index)
{
	return (void *)(uintptr_t)call->arguments[index];
}

/* The first argument of this type, or NULL. */
static inline void *call_find(const struct call *call, enum value_type type)
{
	for (unsigned int i = 0; i < call->signature->count; i++)
		if (call->signature->types[i] == type)
			return call_pointer(call, i);
	return NULL;
}

#define EACH_0(f)
#define EACH_1(f, a) f(a)
#define EACH_2(f, a, ...) f(a), EACH_1(f, __VA_ARGS__)
#define EACH_3(f, a, ...) f(a), EACH_2(f, __VA_ARGS__)
#define EACH_4(f, a, ...) f(a), EACH_3(f, __VA_ARGS__)
#define EACH_5(f, a, ...) f(a), EACH_4(f, __VA_ARGS__)
#define EACH_6(f, a, ...) f(a), EACH_5(f, __VA_ARGS__)
#define EIGHTH(a, b, c, d, e, f, g, h, ...) h
#define COUNT_OF(...) EIGHTH(, ##__VA_ARGS__, 6, 5, 4, 3, 2, 1, 0)
#define EACH_OF(count, ...) EACH_##count(__VA_ARGS__)
#define EACH_COUNTED(count, ...) EACH_OF(count, __VA_ARGS__)
#define EACH(f, ...) EACH_COUNTED(COUNT_OF(__VA_ARGS__), f, ##__VA_ARGS__)
#define AS_ARGUMENT(value) (uint64_t)(value)

#define DECLARE_CALL(text, result_type, ...)                                                     \
	static const struct signature signature = { text, #__VA_ARGS__, result_type,             \
						    .count = COUNT_OF(__VA_ARGS__),              \
						    .types = { EACH(TYPE_OF, ##__VA_ARGS__) } }; \
	struct call call = { &signature, .arguments = { EACH(AS_ARGUMENT, ##__VA_ARGS__) } }

/*
 * First in each entry point, with its parameters. Under an observer the function calls itself, and
 * that inner call does the work. One that the observer refuses gives NULL or -1.
 */
#define VERB_AS(text, function, ...)                                                          \
	VERB_NAMED(text);                                                                     \
	if (unlikely(observer) && observer->is_outer_call()) {                                \
		struct _pthread_cleanup_buffer cleanup;                                       \
		DECLARE_CALL(text, TYPE_OF((typeof(function(__VA_ARGS__)))0), ##__VA_ARGS__); \
		call.result = signature.result == TYPE_INTEGER ? -1 : 0;                      \
		if (observer->begin(&call, &cleanup))                                         \
			call.result = AS_ARGUMENT(function(__VA_ARGS__));                     \
		observer->end(&call, &cleanup);                                               \
		return (typeof(function(__VA_ARGS__)))call.result;                            \
	}                                                                                     \
	do {                                                                                  \
	} while (0)
#define VERB(function, ...) VERB_AS(#function, function, ##__VA_ARGS__)

#define VOID_VERB(function, ...)                                 \
	VERB_NAMED(#function);                                   \
	if (unlikely(observer) && observer->is_outer_call()) {   \
		struct _pthread_cleanup_buffer cleanup;          \
		DECLARE_CALL(#function, TYPE_VOID, __VA_ARGS__); \
		if (observer->begin(&call, &cleanup))            \
			function(__VA_ARGS__);                   \
		observer->end(&call, &cleanup);                  \
		return;                                          \
	}                                                        \
	do {                                                     \
	} while (0)
