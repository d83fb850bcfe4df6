/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/hub.h"

#include <bpf/bpf.h>
#include <net/if.h>
#include <stdio.h>

#include "base/gid.h"
#include "daemon/groups.h"
#include "daemon/xdp/programs.h"
#include "daemon/xdp/state_file.h"
#include "host/xdp/veth.h"

/* The XDP program sends into the first end and the tc ingress program into the second. */
int hub_make(void)
{
	char in[XROCE_NAME_SIZE], out[XROCE_NAME_SIZE];

	if (programs.config->hub_ifindex)
		return 0;
	snprintf(in, sizeof(in), "%.8sm0", veth_prefix);
	snprintf(out, sizeof(out), "%.8sm1", veth_prefix);
	/* One that a dead daemon had not finished. */
	if (if_nametoindex(in))
		veth_delete(if_nametoindex(in));

	int error = veth_create(&(struct veth_end){ .name = in }, &(struct veth_end){ .name = out },
				-1);

	if (error)
		return error;

	uint32_t ifindex = saved->hub_ifindex = if_nametoindex(in);

	error = veth_start(if_nametoindex(out),
			   &(struct veth_setup){ programs.hub_in, programs.hub_out,
						 .egress = programs.drop_host });
	if (!error)
		error = veth_start(ifindex, &(struct veth_setup){ programs.relay,
								  .egress = programs.drop_host });
	if (!error)
		error = -bpf_map_update_elem(programs.ports, &ifindex, &ifindex, BPF_ANY);
	if (error) {
		hub_delete();
		return error;
	}
	programs.config->relay_ifindex = saved->generic ? if_nametoindex(out) : 0;
	programs.config->hub_ifindex = ifindex;
	return 0;
}

void hub_delete(void)
{
	if (saved->hub_ifindex && veth_exists(saved->hub_ifindex, veth_prefix))
		veth_delete(saved->hub_ifindex);
	saved->hub_ifindex = 0;
}

int hub_set_group(const uint8_t *gid, const struct xroce_group *members,
		  __attribute__((unused)) const struct port *port)
{
	if (!members->count)
		return -bpf_map_delete_elem(programs.groups, gid);

	int error = hub_make();

	return error ? error : -bpf_map_update_elem(programs.groups, gid, members, BPF_ANY);
}

void hub_adopt_groups(void)
{
	uint8_t gid[GID_SIZE], next[GID_SIZE];
	struct xroce_group members;

	for (bool more = !bpf_map_get_next_key(programs.groups, NULL, next); more;) {
		memcpy(gid, next, GID_SIZE);
		more = !bpf_map_get_next_key(programs.groups, gid, next);
		if (!bpf_map_lookup_elem(programs.groups, gid, &members))
			group_adopt(gid, &members);
	}
	/* Only now, since an update may move a key while the map is being walked. */
	groups_publish();
}
