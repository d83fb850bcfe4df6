/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/report.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <json-c/json.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/counters.h"
#include "base/names.h"
#include "daemon/backend.h"
#include "daemon/cm/report.h"
#include "daemon/core/connection.h"
#include "daemon/core/loop.h"
#include "daemon/core/quota.h"
#include "daemon/core/refusal.h"
#include "daemon/device.h"
#include "daemon/faults.h"
#include "daemon/lifetime.h"
#include "daemon/options.h"
#include "daemon/qpn.h"
#include "daemon/served.h"
#include "daemon/session.h"
#include "transport/causes.h"

struct counter {
	const char *name, *help;
};

#define COUNTER(name, help) { #name, help },

static const struct counter drop_counters[] = { PORT_DROP_COUNTERS(COUNTER) };
static const struct counter link_counters[] = { XROCE_LINK_COUNTERS(COUNTER) };
static const struct counter qp_counters[] = { XROCE_QP_COUNTERS(COUNTER) };

struct process {
	struct peer peer;
	struct saved_port port;
	struct totals totals;
	int stats; /* a copy of the descriptor, or -1 for an orphan */
	/* Each further lane has a session and a port, and is shown as a part of its process. */
	struct process *next_lane;
	bool is_part;
};

/* The loop takes a snapshot, and a job writes it out with the QPs and ids, which may be many. */
struct report {
	struct job job;
	uid_t uid;
	unsigned int index; /* of the served device */
	void (*done)(void *context, struct xroce_reply *reply, const struct fd_list *fds);
	void *context;
	struct json_object *device;
	struct process *processes;
	struct cm_id_list *cm_ids;
	unsigned int process_count, hidden_count;
	int memfd, error;
	FILE *out;
	const char *separator;
	unsigned int lane; /* whose QPs are being written, counted within its process */
};

void put_number(struct json_object *object, const char *key, uint64_t value)
{
	json_object_object_add(object, key, json_object_new_uint64(value));
}

void put_text(struct json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_object_new_string(text));
}

void put_flag(struct json_object *object, const char *key, bool flag)
{
	json_object_object_add(object, key, json_object_new_boolean(flag));
}

static struct json_object *put_object(struct json_object *object, const char *key)
{
	struct json_object *member = json_object_new_object();

	json_object_object_add(object, key, member);
	return member;
}

/* Writes the object and lets it go. With an array's name, it leaves that array open at its end. */
static void write_object(struct report *report, struct json_object *object, const char *array)
{
	size_t size;
	const char *text = json_object_to_json_string_length(object, JSON_C_TO_STRING_PLAIN, &size);

	fputs(report->separator, report->out);
	if (text)
		fwrite(text, 1, array ? size - 1 : size, report->out);
	if (array)
		fprintf(report->out, ",\"%s\":[", array);
	report->separator = array ? "" : ",";
	json_object_put(object);
}

static void end_array(struct report *report)
{
	fputs("]}", report->out);
	report->separator = ",";
}

/* A QP has each only from some state on, and a datagram's PSN is never checked. */
static void put_psns(struct json_object *object, const struct xroce_qp_stats *qp)
{
	if (qp->state >= IBV_QPS_RTS && qp->type != IBV_QPT_XRC_RECV)
		put_number(object, "send_psn", qp->send_psn & ROCE_PSN_MASK);
	if (qp->state >= IBV_QPS_RTR && qp->type != IBV_QPT_XRC_SEND && qp->type != IBV_QPT_UD)
		put_number(object, "expected_psn", qp->expected_psn & ROCE_PSN_MASK);
}

static void put_queues(struct json_object *object, const struct xroce_qp_stats *qp)
{
	put_number(object, "sq_used", qp->sq_used);
	put_number(object, "sq_size", qp->sq_size);
	put_number(object, "rq_used", qp->rq_used);
	put_number(object, "rq_size", qp->rq_size);
	put_flag(object, "srq", qp->has_srq);
}

static void put_last_error(struct json_object *object, const struct xroce_qp_stats *qp)
{
	if (!qp->last_error)
		return;
	put_text(object, "last_error", cause_text(qp->last_error));
	if (qp->last_error_psn != XROCE_NO_PSN)
		put_number(object, "last_error_psn", qp->last_error_psn);
}

static void write_qp(const struct xroce_qp_stats *qp, void *report)
{
	struct json_object *object = json_object_new_object();
	const __u64 *values = (const __u64 *)&qp->counters;
	char text[INET6_ADDRSTRLEN];
	uint8_t dgid[GID_SIZE];

	stats_read_dgid(qp, dgid);
	put_number(object, "qpn", qp->qpn);
	put_text(object, "type", name_of(qp_type_names, qp->type) ?: "unknown");
	put_text(object, "state", name_of(qp_state_names, qp->state) ?: "unknown");
	put_number(object, "lane", ((const struct report *)report)->lane);
	put_number(object, "dest_qpn", qp->dest_qpn);
	put_text(object, "dgid", inet_ntop(AF_INET6, dgid, text, sizeof(text)));
	put_number(object, "sl", qp->sl);
	put_number(object, "sgid_index", qp->sgid_index);
	put_number(object, "mtu", qp->mtu);
	put_number(object, "rtt_ns", qp->rtt_ns);
	put_number(object, "window", qp->window);
	put_psns(object, qp);
	put_queues(object, qp);
	put_last_error(object, qp);

	struct json_object *counters = put_object(object, "counters");

	/* Zeroes would be most of a report on thousands of QPs. */
	for (size_t i = 0; i < ARRAY_SIZE(qp_counters); i++)
		if (values[i])
			put_number(counters, qp_counters[i].name, values[i]);
	write_object(report, object, NULL);
}

/* help may be NULL. */
static void put_counters(struct json_object *to, struct json_object *help,
			 const struct counter *counters, size_t count, const void *values)
{
	for (size_t i = 0; i < count; i++) {
		put_number(to, counters[i].name, ((const __u64 *)values)[i]);
		if (help)
			put_text(help, counters[i].name, counters[i].help);
	}
}

static void put_totals(struct json_object *to, struct json_object *help,
		       const struct totals *totals)
{
	put_counters(to, help, qp_counters, ARRAY_SIZE(qp_counters), &totals->qp);
	put_counters(to, help, link_counters, ARRAY_SIZE(link_counters), &totals->link);
	put_counters(to, help, drop_counters, ARRAY_SIZE(drop_counters), &totals->drops);
}

static void put_process_name(struct json_object *object, pid_t pid)
{
	char path[32], name[XROCE_NAME_SIZE + 1] = "";

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0) {
		ssize_t size = read(fd, name, sizeof(name) - 1);

		name[size > 0 ? size - 1 : 0] = 0;
		close(fd);
	}
	put_text(object, "name", name);
}

static void write_process(struct report *report, const struct process *process)
{
	struct json_object *object = json_object_new_object();
	uint8_t seen[XROCE_STEERING_SIZE / NBBY] = { 0 };
	struct totals totals = { 0 };
	unsigned int lanes = 0;

	for (const struct process *lane = process; lane; lane = lane->next_lane) {
		counters_add(&totals, &lane->totals, sizeof(totals));
		lanes += lane->port.id != 0;
	}
	put_number(object, "pid", process->peer.pid);
	put_number(object, "uid", process->peer.uid);
	put_process_name(object, process->peer.pid);
	put_flag(object, "connected", process->stats >= 0);
	put_flag(object, "port", process->port.id);
	put_flag(object, "trains", process->port.uses_gso);
	put_flag(object, "direct", process->port.direct_queues);
	put_number(object, "lanes", lanes);
	put_totals(put_object(object, "counters"), NULL, &totals);
	write_object(report, object, "qps");
	report->lane = 0;
	for (const struct process *lane = process; lane; lane = lane->next_lane) {
		if (lane->stats >= 0 && lane->port.id)
			stats_for_each_qp(lane->stats, lane->port.id, seen, write_qp, report);
		report->lane += lane->port.id != 0;
	}
	end_array(report);
}

/* A lane's session is there before its port. */
static void join_lanes(struct report *report)
{
	struct process *all = report->processes, *end = all + report->process_count;

	for (struct process *lane = all; lane < end; lane++) {
		if (lane->port.id && !lane->port.extra)
			continue;
		for (struct process *first = all; first < end && !lane->is_part; first++) {
			if (!first->port.id || first->port.extra ||
			    !peer_is_same_process(&first->peer, &lane->peer))
				continue;

			struct process **place = &first->next_lane;

			/* By age, so that a lane keeps its number. */
			while (*place && (*place)->port.number < lane->port.number)
				place = &(*place)->next_lane;
			lane->is_part = true;
			lane->next_lane = *place;
			*place = lane;
		}
	}
}

/* Ends the array before it. */
static void write_cm_ids(struct report *report)
{
	struct json_object *id;

	fputs("],\"cm_ids\":[", report->out);
	report->separator = "";
	for (size_t i = 0; (id = cm_id_list_describe(report->cm_ids, i)); i++)
		write_object(report, id, NULL);
}

static void write_report(struct job *job)
{
	struct report *report = container_of(job, struct report, job);

	report->memfd = memfd_create("xroce-report", MFD_CLOEXEC);
	report->out = report->memfd < 0 ? NULL : fdopen(report->memfd, "w");
	if (!report->out) {
		report->error = errno;
		json_object_put(report->device);
		return;
	}
	backend->report(report->device);
	report->separator = "";
	write_object(report, report->device, "processes");
	join_lanes(report);
	for (unsigned int i = 0; i < report->process_count; i++)
		if (!report->processes[i].is_part)
			write_process(report, &report->processes[i]);
	write_cm_ids(report);
	end_array(report);
	if (fflush(report->out) || ferror(report->out) || lseek(report->memfd, 0, SEEK_SET))
		report->error = errno ?: EIO;
}

static void deliver(struct job *job)
{
	struct report *report = container_of(job, struct report, job);
	struct xroce_reply reply = { 0 };

	if (report->error)
		refuse(&reply, report->error, "the daemon could not write the report: %s",
		       strerror(report->error));
	report->done(report->context, &reply, &(struct fd_list){ 1, { report->memfd } });
	if (report->out)
		fclose(report->out);
	else if (report->memfd >= 0)
		close(report->memfd);
	for (unsigned int i = 0; i < report->process_count; i++)
		if (report->processes[i].stats >= 0)
			close(report->processes[i].stats);
	quota_give(report->uid, QUOTA_REPORTS, 1);
	free(report->cm_ids);
	free(report->processes);
	free(report);
}

void report_add_counter(struct json_object *report, const char *name, const char *help,
			uint64_t value)
{
	put_number(json_object_object_get(report, "counters"), name, value);
	put_text(json_object_object_get(report, "help"), name, help);
}

/* Adds it to the device's totals, and to the list if the user may see it. */
static void note_process(struct report *report, const struct peer *peer, const struct port *port,
			 int stats, struct totals *totals)
{
	struct process process = { .peer = *peer, .stats = -1 };

	if (peer->device != report->index)
		return;
	if (port) {
		process.port = port->record;
		backend->ports->add_drops(port, &process.totals.drops);
	}
	if (stats >= 0)
		stats_add_totals(stats, &process.totals);
	counters_add(totals, &process.totals, sizeof(*totals));
	if (report->uid && report->uid != peer->uid) {
		report->hidden_count += !process.port.extra;
		return;
	}
	if (stats >= 0)
		process.stats = fcntl(stats, F_DUPFD_CLOEXEC, 0);
	report->processes[report->process_count++] = process;
}

static void note_processes(struct report *report, struct totals *totals)
{
	const struct port *port;

	list_for_each(struct session, session, &sessions, node)
		note_process(report, &session->peer, session->port, session->stats, totals);
	for (uint32_t slot = 0; (port = port_next(&slot));) {
		if (port_is_orphan(port))
			note_process(report, &port->record.peer, port, -1, totals);
		else if (port->record.id == qpn_holder(ROCE_CM_QPN) && !report->index)
			backend->ports->add_drops(port, &totals->drops);
	}
}

static struct json_object *describe_faults(void)
{
	struct json_object *faults = json_object_new_array();

	for (uint32_t i = 0; i < device.fault_count; i++) {
		const struct xroce_fault_rule *rule = &device.faults[i];
		struct json_object *object = json_object_new_object();

		put_number(object, "id", rule->id);
		put_number(object, "matched", fault_counts.shared->slots[rule->slot].matched);
		put_number(object, "hits", fault_counts.shared->slots[rule->slot].hits);
		json_object_array_add(faults, object);
	}
	return faults;
}

static void take_snapshot(struct report *report)
{
	struct json_object *object = report->device = json_object_new_object();
	struct totals totals = saved->devices[report->index].finished;

	put_text(object, "name", served[report->index].name);
	put_text(object, "interface", device.ifname);
	put_flag(object, "automatic", device.automatic);
	put_flag(object, "in_use", !list_empty(&sessions) || lifetime_has_programs());
	put_flag(object, "priority_tag", daemon_options.priority_tag);
	put_flag(object, "roce_v1", daemon_options.roce_v1);
	put_flag(object, "trains", !daemon_options.no_gso);
	put_flag(object, "splits_trains", device.splits_gso);
	put_number(object, "zero_copy_queues", daemon_options.zero_copy_queues);
	json_object_object_add(object, "faults", describe_faults());
	note_processes(report, &totals);
	put_number(object, "other_processes", report->hidden_count);

	struct json_object *counters = put_object(object, "counters");
	struct json_object *help = put_object(object, "help");

	put_totals(counters, help, &totals);
	cm_service_report(report->index, object, report_add_counter);
}

int report_start(const struct peer *asker, struct xroce_reply *refusal,
		 void (*done)(void *context, struct xroce_reply *reply, const struct fd_list *fds),
		 void *context)
{
	size_t most_processes = XROCE_MAX_PORTS;
	uid_t uid = asker->uid;

	if (!quota_take(uid, QUOTA_REPORTS, 1))
		return quota_refuse(refusal, QUOTA_REPORTS);
	list_for_each(struct session, session, &sessions, node)
		most_processes++;

	struct report *report = calloc(1, sizeof(*report));
	struct process *processes = malloc(most_processes * sizeof(*processes));
	struct cm_id_list *cm_ids = cm_service_list_ids(asker->device, uid);

	if (!report || !processes || !cm_ids) {
		free(cm_ids);
		free(report);
		free(processes);
		quota_give(uid, QUOTA_REPORTS, 1);
		return refuse(refusal, ENOMEM, "the daemon is out of memory");
	}
	*report = (struct report){ .uid = uid,
				   .index = asker->device,
				   .done = done,
				   .context = context,
				   .processes = processes,
				   .cm_ids = cm_ids };
	take_snapshot(report);
	job_start(&report->job, write_report, deliver);
	return 0;
}
