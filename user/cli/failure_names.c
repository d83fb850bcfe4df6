/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/failure_names.h"

#include <ctype.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "cmdline/command.h"
#include "cmdline/text.h"
#include "xroce/calls.h"

#define STATUS_PREFIX "IBV_WC_"

enum {
	MOST_ERRNO = 4095
};

struct named {
	const char *name;
	unsigned int value;
};

#define CALL(name, has_peer, others) [CALL_##name] = #name " " others,
#define HAS_PEER(name, has_peer, others) [CALL_##name] = (has_peer),

static const char *const calls[] = { [XROCE_NO_CALL] = "", XROCE_CALLS(CALL) };

#define ERRNO(name)         \
	{                   \
#name, name \
	}

/* strerrorname_np() is newer than the oldest C library that xroce runs on. */
static const struct named errnos[] = {
	ERRNO(EACCES),	    ERRNO(EADDRINUSE),	 ERRNO(EADDRNOTAVAIL), ERRNO(EAFNOSUPPORT),
	ERRNO(EAGAIN),	    ERRNO(EALREADY),	 ERRNO(EBADF),	       ERRNO(EBUSY),
	ERRNO(ECANCELED),   ERRNO(ECONNABORTED), ERRNO(ECONNREFUSED),  ERRNO(ECONNRESET),
	ERRNO(EDQUOT),	    ERRNO(EEXIST),	 ERRNO(EFAULT),	       ERRNO(EHOSTUNREACH),
	ERRNO(EINPROGRESS), ERRNO(EINTR),	 ERRNO(EINVAL),	       ERRNO(EIO),
	ERRNO(EISCONN),	    ERRNO(EMFILE),	 ERRNO(EMSGSIZE),      ERRNO(ENETDOWN),
	ERRNO(ENETUNREACH), ERRNO(ENFILE),	 ERRNO(ENOBUFS),       ERRNO(ENODATA),
	ERRNO(ENODEV),	    ERRNO(ENOENT),	 ERRNO(ENOMEM),	       ERRNO(ENOSPC),
	ERRNO(ENOSYS),	    ERRNO(ENOTCONN),	 ERRNO(ENXIO),	       ERRNO(EOPNOTSUPP),
	ERRNO(EOVERFLOW),   ERRNO(EPERM),	 ERRNO(EPIPE),	       ERRNO(EPROTO),
	ERRNO(ERANGE),	    ERRNO(EREMOTEIO),	 ERRNO(ETIMEDOUT),     ERRNO(EPROTONOSUPPORT),
	ERRNO(E2BIG),	    ERRNO(ENOTSUP),	 ERRNO(EWOULDBLOCK),
};

#define STATUS(name)                 \
	{                            \
#name, IBV_WC_##name \
	}

/* Those that a RoCE adapter gives. */
static const struct named statuses[] = {
	STATUS(LOC_LEN_ERR),	STATUS(LOC_QP_OP_ERR),	 STATUS(LOC_PROT_ERR),
	STATUS(WR_FLUSH_ERR),	STATUS(MW_BIND_ERR),	 STATUS(BAD_RESP_ERR),
	STATUS(LOC_ACCESS_ERR), STATUS(REM_INV_REQ_ERR), STATUS(REM_ACCESS_ERR),
	STATUS(REM_OP_ERR),	STATUS(RETRY_EXC_ERR),	 STATUS(RNR_RETRY_EXC_ERR),
	STATUS(REM_ABORT_ERR),	STATUS(FATAL_ERR),	 STATUS(RESP_TIMEOUT_ERR),
	STATUS(GENERAL_ERR),
};

static unsigned int choose_named(const char *kind, const char *word, const struct named *table,
				 unsigned int count)
{
	const char *names[count];

	for (unsigned int i = 0; i < count; i++)
		names[i] = table[i].name;
	return table[choose(kind, word, names, count)].value;
}

static const char *name_in(const struct named *table, size_t count, unsigned int value)
{
	for (size_t i = 0; i < count; i++)
		if (table[i].value == value)
			return table[i].name;
	return text_format("%u", value);
}

unsigned int call_parse(const char *word)
{
	struct named all[2 * XROCE_CALL_END];
	unsigned int count = 0;

	for (unsigned int call = 1; call < XROCE_CALL_END; call++)
		for (char *rest = trimmed(calls[call]); rest;)
			all[count++] = (struct named){ strsep(&rest, " "), call };
	return choose_named("call", text_format("%.*s", (int)strcspn(word, "("), word), all, count);
}

bool call_has_peer(unsigned int call)
{
	static const bool have_peer[] = { XROCE_CALLS(HAS_PEER) };

	return have_peer[call];
}

const char *call_name(unsigned int call)
{
	const char *names = call < XROCE_CALL_END ? calls[call] : "";

	return text_format("%.*s", (int)strcspn(names, " "), names);
}

unsigned int errno_parse(const char *word)
{
	if (isdigit((unsigned char)*trimmed(word)))
		return parse_number("--errno", word, 1, MOST_ERRNO);
	return choose_named("errno", word, errnos, ARRAY_SIZE(errnos));
}

const char *errno_name(unsigned int error)
{
	return name_in(errnos, ARRAY_SIZE(errnos), error);
}

unsigned int status_parse(const char *word)
{
	const char *name = trimmed(word);

	if (isdigit((unsigned char)*name))
		return parse_number("complete", name, 1, IBV_WC_GENERAL_ERR);
	if (!strncasecmp(name, STATUS_PREFIX, strlen(STATUS_PREFIX)))
		name += strlen(STATUS_PREFIX);
	return choose_named("status", name, statuses, ARRAY_SIZE(statuses));
}

const char *status_name(unsigned int status)
{
	return name_in(statuses, ARRAY_SIZE(statuses), status);
}
