xroced(8)

; SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

# NAME

xroced - the daemon of one xroce device

# SYNOPSIS

*xroced* [_OPTIONS_] _IFACE_++
*xroced* [_OPTIONS_] *--automatic*|*--private*++
*xroced* *--cleanup*|*--stop* _DEVICE_

# DESCRIPTION

xroced makes a RoCE device on the interface and serves it in the foreground.
Usually *xroce up* or the systemd unit xroce@_IFACE_.service starts it.

As root on Ethernet it does what needs privilege: it attaches the XDP program, makes each process's
sockets, and owns QP numbers, GIDs, neighbours and the connection manager. No data
packet passes through it, so established traffic outlives a crash, and the next
daemon adopts the running processes.

Otherwise it uses UDP sockets, keeps no capability and serves one user: whoever
started it, or under sudo the caller. Such a device ends with its daemon,
unless another stands by for it.

On SIGTERM or SIGINT, or once its network namespace has no name and no other
process, it leaves the interface as it was found, and exits. It logs
to standard error, or to syslog when *xroce up* started it.

# OPTIONS

*--name* _NAME_
	Name the device so, and not xroce0, xroce1 and so on. A name has up to 15
	letters, digits, underscores and hyphens, with a letter first. It may not be
	that of another device, in any letter case, or of an interface. After a crash
	the device keeps its name.

*--sockets*
	Use UDP sockets, even as root on Ethernet. *--priority-tag*, *--roce-v1*,
	*--generic*, *--native* and *--zero-copy-queues* need XDP.

*--automatic*
	Be the device that *xroce run* makes: on UDP sockets, for the interface of
	the default route, until no program uses it.
	If another daemon serves that device, stand by to take it over.

*--private*
	Serve the network that *xroce run --private* describes in *XROCE_NETWORK*.

*--hold* _PIDS_
	With *--automatic*, last at least as long as these processes. A daemon
	passes it to itself when it hands the device on. With *--private*, end with them.

*--store* _FDS_
	With *--automatic*, the open descriptors that make up the device. A daemon
	passes it to itself too.

*--priority-tag*
	Tag the traffic of GIDs that have no VLAN with VLAN 0, so that it carries
	its SL as the priority.

*--roce-v1*
	Add RoCE v1 GIDs after the others.

*--no-trains*
	Send single frames, never a run of packets as one UDP GSO buffer, which
	xroce's messages call a train. Use it for a peer that needs a zero UDP checksum.

*--no-stand-ins*
	Send nothing for a process that is stopped. Use it for a peer that takes an
	RNR NAK for an ACK. Peers on other hosts then give up after their retries.

*--generic*, *--native*
	Use the kernel's generic XDP, or the driver's own. Without either, a virtual
	link other than a bond gets generic XDP. Hardware gets native XDP, or generic
	if its driver refuses. With *--native* a refusal is an error.

*--zero-copy-queues* _FIRST_[-_LAST_]
	The NIC's queues that are set aside for RoCE, which *xroce run --direct*
	may bind in zero-copy mode.

*--quota* _NAME_=_N_[,...]
	What each user other than root may hold; channels=0 holds for root too. The names are connections, ports,
	memory (in MiB), qpns, groups, cm-ids, reports and channels. The manual's
	security.md says what each counts, and its default. A quota that is too
	small for one process is refused.

*--ready-fd* _N_
	When the device is ready, write its name to this descriptor, and log to
	syslog from then on.

*--cleanup*
	Restore the interface of a daemon that has died, and exit.

*--stop*
	The same, but a daemon that lives is first sent SIGTERM and SIGCONT, and
	SIGKILL after 5 s. *xroce down* runs this when it gets no answer.

# FILES

/run/xroce/
	A folder for each network namespace, with its devices' sockets and what a
	new daemon needs after a crash. A running daemon puts back what is deleted.

/etc/default/xroce, /etc/default/xroce@_IFACE_
	The systemd unit takes the daemon's options from XROCED_OPTIONS in these
	files, if they exist. The second overrides the first.

# SEE ALSO

*xroce*(8)
