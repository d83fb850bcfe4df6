/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/other_users.h"

#include <errno.h>

#include "daemon/backend.h"
#include "daemon/core/refusal.h"
#include "daemon/options.h"
#include "protocol/pass.h"

bool is_other_user(const struct connection *connection)
{
	return !backend->serves_everyone && connection->peer.uid &&
	       !protocol_peer_is(connection->fd, protocol_user(daemon_options.owner));
}

bool other_users_may_have_pass(void)
{
	return pass_is_set(&saved->pass);
}

bool other_user_has_pass(const struct xroce_request *request)
{
	const __u64 *shown = request->pass.words, *right = saved->pass.words;

	/* In a time that says nothing of where they differ. */
	return other_users_may_have_pass() && !((shown[0] ^ right[0]) | (shown[1] ^ right[1]));
}

int refuse_other_user(struct xroce_reply *reply)
{
	return refuse(reply, EPERM,
		      "%s serves only user %u; `xroce run` makes a device of your own", saved->name,
		      daemon_options.owner);
}
