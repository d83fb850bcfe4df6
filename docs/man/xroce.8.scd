xroce(8)

; SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

# NAME

xroce - run RDMA programs over an ordinary network interface

# SYNOPSIS

*xroce* _COMMAND_ [_OPTIONS_]++
*xroce* [_COMMAND_] *--help*++
*xroce --version*

# DESCRIPTION

xroce makes a RoCE device: with XDP and AF_XDP on an Ethernet interface, for
every user, or with UDP sockets on any interface, for one user and with no
privilege.
Unmodified libibverbs and librdmacm programs run on it, and their packets are
standard RoCEv2, except that two xroce ends on a virtual link such as veth pad
them to one size.

Devices belong to a network namespace, and the first in each is xroce0 unless it
is given a name.
_DEVICE_ below is the name of a device or of its interface.

# COMMANDS

## up [OPTIONS] IFACE

Starts *xroced*(8) for the interface, and returns when its device is ready. If
an earlier daemon on XDP died, the new one adopts its processes. As root on
Ethernet it uses XDP. Otherwise, or with *--sockets*, it uses UDP sockets, and
serves the user who started it, or under sudo the caller. It says which and why. The
options *--name*, *--sockets*, *--priority-tag*, *--roce-v1*, *--no-trains*, *--no-stand-ins*,
*--generic*, *--native*, *--zero-copy-queues* and *--quota* are those of *xroced*(8).

## down DEVICE|FOLDER/DEVICE

Stops the daemon and leaves the interface as it was found, also after the daemon
has crashed. A daemon that is stopped or does not answer is ended by signal.
With a folder from *status --all*, it reaches any network namespace. Needs root,
or the owner of a socket device.

## run [OPTIONS] [--] PROGRAM [ARGUMENT...]

Becomes the program, with libxroce.so added to *LD_PRELOAD*. It and its children
see xroce's devices and no others, through the verbs and in /sys/class/infiniband,
/sys/class/infiniband_verbs and /dev/infiniband. The program must be linked
dynamically, and must not be set-user-ID or have file capabilities. It also sets what AddressSanitizer and UCX need, in
*ASAN_OPTIONS* and *UCX_UD_VERBS_ETH_DGID_CHECK*.

If no device is up, it makes one on UDP sockets for the interface of the default
route, and says so on standard error. The user's other runs in the network namespace share it, and it
ends about two seconds after the last of their processes.

*--private*
	Make a network that only the program and its descendants see, and that ends
	with them. The commands below mean that network there. Here and with
	*--summary*, *run* waits for the program, and passes on signals and its status.

*--hosts* _N_
	Make one with up to 64 hosts, at 127.0.0.1 and on. TCP stays the machine's.

*--devices* _N_
	Make one whose hosts have up to 4 devices, at 127.0.0._HOST_, 127.0.1._HOST_ and on.

*--fault* _RULE_
	Make one that starts with this rule of *fault*. Repeat it, or join rules
	with a semicolon.

*--host* _N_
	Run on this host of the private network, and not on the caller's.

*--summary*
	End with the bytes carried, the QPs that failed and why, and the rules' hits.

*--like* connectx|e810|bnxt|rxe
	Give the program that adapter's limits, missing features and GID layout.

*--trace*[=_FILE_]
	Print each verb, completion and event on standard error, or to _FILE_. A
	name that ends in .json gets a timeline in Chrome's JSON trace format, and
	*run* then waits for the program.

*--direct*
	Use the NIC's own queues, for lower latency. Needs root and XDP, and one process
	a device can do it.

## check [OPTIONS] [--] PROGRAM [ARGUMENT...]

Runs the program and its children on a private network, with timing that is legal
but unkind, and reports their misuse of verbs on standard error. An error is wrong
by the specification or on the chosen adapter. A note is only fragile. Each place
in the source is reported once, and a summary ends the run. Source lines come from
the program's debug information, or from separate debug files on this machine.

It takes the options of *run* but *--direct*. Within a private network, *--host*
joins that network.

*--seed* _N_
	Choose the timing. The default is random, and the summary prints it.

*--suppress* _RULE_|_LIBRARY_|_RULE_:_LIBRARY_
	Leave out the findings of a rule, or of the calls that a library makes, or
	only those that are both. _LIBRARY_ is a file name or a pattern, such as
	libuct, libfabric.so or 'libuc\*'. It may be repeated.

*--suppressions* _FILE_
	The same for each line of the file. # starts a comment. It may be repeated.

*--json* _FILE_
	Also write the findings there, with the suppressed ones and whole call stacks;
	- is standard output.

## status [OPTIONS] [DEVICE]

Shows each device with its GIDs and fault rules, then each process with its QPs,
their states and peers. Here and in *stats* and *top*, a user sees the details
of their own processes only, and *--host* _N_ picks one host of a private network.

*-j*, *--json*
	Print an array of devices as JSON.

*-a*, *--all*
	List the devices of every network namespace instead, with their folders. Only
	root sees the socket devices of other namespaces and users.

These are the columns of a QP, with their names in JSON:

QP (*qpn*)
	Hexadecimal here, and decimal in JSON and Prometheus.

SEND PSN (*send_psn*)
	The PSN of its next new packet, from RTS on.

EXPECTED (*expected_psn*)
	The PSN that the peer's next request must have, from RTR on. A UD QP has none.

SQ (*sq_used*, *sq_size*)
	Send requests that are posted and not yet done, and the queue's size. A
	signalled one keeps its slot until its completion is polled.

RQ (*rq_used*, *rq_size*, *srq*)
	Receives that wait for a message, and the queue's size; or SRQ, if the QP takes
	them from a shared queue.

GID (*sgid_index*)
	The index of its own GID.

MTU (*mtu*)
	The largest payload of a packet.

last error (*last_error*, *last_error_psn*)
	Why it failed, or else why it last turned a packet away.

JSON leaves out a PSN or an error that the QP does not have. If packets have come
for QP numbers that nobody holds, a line under the device's first gives their count.

## stats [OPTIONS] [DEVICE]

Shows the counters that are not 0, per device and per QP.

*-a*, *--all*
	Show every device counter, and what it counts.

*-j*, *--json*
	Print an array of devices as JSON.

*--prometheus*
	Print Prometheus's text format. A device's counter is xroce\_NAME\_total, with the
	labels device and interface. A QP's is xroce\_qp\_NAME\_total, with pid, process and qp
	too, and has no sample while it is 0.

Every drop has a counter, whose name says what dropped the packet:

*xdp_drop_*...
	The XDP program, on receipt.

*guard_drop_*...
	The guard, a BPF program that checks what processes send.

*port_drop_*..., *socket_drop_*...
	The kernel: between the XDP program and a process's rings, or at a socket
	device's UDP sockets.

*drop_*..., *out_of_buffer*
	A process's transport.

*cm_drop_*...
	The connection manager.

## top [OPTIONS] [DEVICE]

Shows live throughput, message rate, retransmissions, drops and round trip per
process and QP, the busiest process first. The arrow and page keys scroll, and q quits.

The rates are of payload. MSG/s counts send requests completed, plus requests
executed for peers. RTT is the smoothed round trip, and for a process that of its
slowest QP. HISTORY is TX plus RX, the newest on the right, scaled to the row's
own peak.

*-n*, *--interval* _SECONDS_
	The time between updates. The default is 1.

## capture -w FILE [--count N] [DEVICE]

Records the device's frames in pcap format, both directions as they are on the
wire, until SIGINT or SIGTERM. Same-host traffic and frames that xroce drops are
included. It ends by saying how much it missed. Needs root, or the owner of a
socket device.

*-w*, *--write* _FILE_
	Where to write; - is standard output.

*-c*, *--count* _N_
	Stop after _N_ packets.

## fault ACTION [OPTIONS]

Adds a rule for every process on the device, and for its connection manager.
Needs root, or the owner of a socket device. Times and rates need a unit, as in
100us, 1ms, 0.5s or 2min, and 1Gbit, 100Mb/s or, in bytes, 10MB/s.

*drop*, *corrupt*, *duplicate*, *reorder*
	Do that to a packet.

*cut*, *delay* _TIME_ [*--jitter* _TIME_], *rate* _RATE_
	Lose, delay or limit the traffic, each way.

*port-down*, *remove*, *gid-change*
	Take the port down, remove the device, or move GID 1's address to another
	index, until the rule ends.

*qp-fatal*, *cq-fatal*
	Give the QPs that are in use, or their CQs, a fatal error.

*fail* _CALL_ [*--errno* _NAME_]
	Make a verb or an rdma_cm call fail. The default is ENOMEM.

*complete* _STATUS_
	Make a work request complete with this error, such as RETRY_EXC_ERR.

These options pick what a rule acts on:

*--opcode* _NAME_,...
	Only these packets. Letter case does not matter, and an unknown name lists the
	valid ones. A name is one of:

	- an operation, in every service: send_last, ack, fetch_add, flush, cnp;
	- a service and an operation: rc_send_last, ud_send_only;
	- the first words of such names, for all that start so: write, read_response,
	  rc_send, uc;
	- a number: 0x11;
	- a message of the connection manager, one a rule: cm_req, cm_mra, cm_rej,
	  cm_rep, cm_rtu, cm_dreq, cm_drep, cm_sidr_req, cm_sidr_rep.

	A NAK has the opcode ack. The connection manager's messages are ud_send_only
	packets, so send and ud include them.

*--host* _N_,...
	Only these hosts of a private network, such as 1,3-5.

*--peer* _ADDRESS_|_N_,...
	Only traffic with this address, or these private hosts.

*--qp* _NUMBER_
	Only packets of this local QP, or addressed to this QP.

*--direction* tx|rx|both
	The default is both, but tx for *complete*.

*--after* _TIME_, *--skip* _N_
	Begin after this time, or after _N_ matches.

*--for* _TIME_
	End this long after beginning.

*--every* _N_
	Act on one in every _N_ packets that match.

*--first* _N_
	Act _N_ times and no more.

*--probability* _P_
	Act on this share of the packets that match, such as 0.01 or 1%.

*--seed* _N_
	Repeat the choices of an earlier *--probability*.

*-d*, *--device* _DEVICE_
	Which device, if there are several.

*-j*, *--json*
	Print rules as JSON.

## fault list | fault clear [RULE]

Shows the rules with their hit counts, or removes one or all of them. With
*--host*, only those that name that host.

## doctor [--sockets] IFACE [PEER]

Checks the kernel, the interface and, with _PEER_, the route and path MTU to that
host. With a device up on both hosts, it also sends RoCE, as single packets and as
UDP GSO buffers, which its messages call trains. Each finding says what to do. It changes nothing. Some checks need root.
Without root, an XDP program that it cannot identify is a failure.

*--sockets*
	Check for a device on UDP sockets. It does so anyway if the interface has
	one, or is not Ethernet.

# ENVIRONMENT

*XROCE_LOG*=debug
	The library says on standard error why a call was refused or a QP went
	to error. It is otherwise silent, but for one line when a limit keeps it
	off the device.

*XROCE_NETWORK*, *XROCE_HOST*, *XROCE_SUMMARY*
	*run* sets them, to tell its programs their private network, their host, and
	where to report. Pass them on with *LD_PRELOAD*.

*XROCE_CHECK*, *XROCE_SEED*, *XROCE_LIKE*, *XROCE_TRACE*
	*check* sets the first two, and *--like* and *--trace* the others. Pass them
	on too.

*XROCE_PASS*
	*run* sets it for root on a socket device. It admits the run's processes
	after they have become another user, so keep it secret.

# EXIT STATUS

0 on success, 1 on failure, and 2 for a wrong command line. *doctor* exits 0 when
xroce can run. *run* has the program's status, or 126 if the program cannot be
run and 127 if it is not found. So has *check*, but it exits 1 if the program
succeeded and any process had an error that is not suppressed.

# EXAMPLES

On one host, and then on another:

```
xroce run -- ib_write_bw
xroce run -- ib_write_bw 192.0.2.1
```

For XDP, first on each:

	sudo xroce up eth0

# SEE ALSO

*xroced*(8), *ibv_devinfo*(1), *ip-link*(8), *tshark*(1)
