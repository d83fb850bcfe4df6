/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/unmaps.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/task.h"
#include "daemon/core/quota.h"
#include "daemon/core/refusal.h"
#include "daemon/core/resources.h"
#include "daemon/shared_memory.h"

#define LOOK_PERIOD (5 * MILLISECOND)

enum {
	/* After so many, a reader that /proc does not show counts as stopped. */
	LOOKS_AT_A_HIDDEN_READER = 50
};

/* The process can make a call on its userfaultfd block, even close(). So those are jobs. */
struct unmaps {
	struct session *session; /* NULL once stopped */
	struct peer peer;
	int userfault;
	int stats; /* for a job that reads, and otherwise -1 */
	uint32_t reads;
	unsigned int stalled_looks;
	bool has_moved; /* an event, at the last of them */
	struct loop_source source;
	struct job job;
};

static bool is_reader_stopped(const struct unmaps *self)
{
	char path[64], name[TASK_NAME_SIZE], state = 0;

	snprintf(path, sizeof(path), "/proc/%d/task", self->peer.pid);

	DIR *tasks = opendir(path);

	for (const struct dirent *task; tasks && !state && (task = readdir(tasks));) {
		state = task_state(dirfd(tasks), task->d_name, name);
		if (state && strcmp(name, XROCE_UNMAP_READER) != 0)
			state = 0;
	}
	if (tasks)
		closedir(tasks);
	return state ? state == 'T' || state == 't'
		     : self->stalled_looks >= LOOKS_AT_A_HIDDEN_READER;
}

static bool has_event(const struct unmaps *self, int milliseconds)
{
	return poll(&(struct pollfd){ self->userfault, .events = POLLIN }, 1, milliseconds) > 0;
}

static bool move_event(int userfault, struct xroce_unmap_backlog *backlog)
{
	uint32_t at = __atomic_load_n(&backlog->written, __ATOMIC_SEQ_CST) & ~XROCE_BACKLOG_WRITING;
	/* A copy: GCC 11 wrongly warns that a read() into the backlog overflows it. */
	struct uffd_msg event;

	if (at - __atomic_load_n(&backlog->taken, __ATOMIC_SEQ_CST) >=
	    XROCE_BACKLOG_SIZE * XROCE_BACKLOG_STEP)
		return false;
	__atomic_store_n(&backlog->written, at + XROCE_BACKLOG_WRITING, __ATOMIC_SEQ_CST);

	bool moved = read(userfault, &event, sizeof(event)) == sizeof(event);

	if (moved)
		*xroce_backlog_event(backlog, at) = event;
	__atomic_store_n(&backlog->written, at + moved * XROCE_BACKLOG_STEP, __ATOMIC_SEQ_CST);
	return moved;
}

/* A reader that runs, however slowly, keeps its events: it first waits for the batches. */
static void move_events(struct job *job)
{
	struct unmaps *self = container_of(job, struct unmaps, job);
	struct xroce_client_stats *stats =
		mmap(NULL, sizeof(*stats), PROT_READ | PROT_WRITE, MAP_SHARED, self->stats, 0);

	if (stats == MAP_FAILED)
		return;
	/* One call may make several, each after the last has been read. */
	for (int i = 0; i < XROCE_BACKLOG_SIZE; i++) {
		if (!is_reader_stopped(self) || !move_event(self->userfault, &stats->unmaps))
			break;
		self->has_moved = true;
		if (!has_event(self, 1))
			break;
	}
	munmap(stats, sizeof(*stats));
}

static void close_userfault(struct job *job)
{
	close(container_of(job, struct unmaps, job)->userfault);
}

static void forget(struct job *job)
{
	struct unmaps *self = container_of(job, struct unmaps, job);

	quota_give(self->peer.uid, QUOTA_CONNECTIONS, 1);
	free(self);
}

/* Jobs count as connections, and each request takes a new one, so that a user has only so many. */
static void start_job(struct unmaps *self, void (*work)(struct job *), void (*done)(struct job *))
{
	quota_adopt(self->peer.uid, QUOTA_CONNECTIONS, 1);
	job_start_impatient(&self->job, work, done);
}

static void look(struct loop_source *source);

/* A client can leave an event there for ever, and each look at it takes a thread. */
static void look_later(struct unmaps *self)
{
	bool is_stuck = !self->has_moved && self->stalled_looks > LOOKS_AT_A_HIDDEN_READER;

	loop_on_deadline(&self->source, clock_now() + (is_stuck ? SECOND : LOOK_PERIOD), look);
}

static void after_moving(struct job *job)
{
	struct unmaps *self = container_of(job, struct unmaps, job);

	quota_give(self->peer.uid, QUOTA_CONNECTIONS, 1);
	close(self->stats);
	self->stats = -1;
	if (self->session)
		look_later(self);
	else
		start_job(self, close_userfault, forget);
}

static bool has_read_more(struct unmaps *self)
{
	uint32_t before = self->reads;

	return pread(self->session->stats, &self->reads, sizeof(self->reads),
		     offsetof(struct xroce_client_stats, unmaps.reads)) < 0 ||
	       self->reads != before;
}

static void wake(struct loop_source *source)
{
	struct unmaps *self = container_of(source, struct unmaps, source);

	has_read_more(self);
	self->stalled_looks = 0;
	look_later(self);
}

/* A busy process is looked at now and then, so that not each of its events wakes the daemon. */
static void look(struct loop_source *source)
{
	struct unmaps *self = container_of(source, struct unmaps, source);

	if (has_read_more(self)) {
		wake(source);
	} else if (!has_event(self, 0)) {
		loop_on_readable(source, self->userfault, wake);
	} else if ((self->stats = fcntl(self->session->stats, F_DUPFD_CLOEXEC, 0)) < 0) {
		look_later(self);
	} else {
		self->stalled_looks++;
		self->has_moved = false;
		start_job(self, move_events, after_moving);
	}
}

static bool is_userfault(int fd)
{
	static const char kind[] = "anon_inode:[userfaultfd]";
	char path[32], target[sizeof(kind)];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return readlink(path, target, sizeof(target)) == (ssize_t)strlen(kind) &&
	       !memcmp(target, kind, strlen(kind));
}

static struct session *session_with_stats(int fd)
{
	struct stat brought, held;

	if (!shared_memory_is_sound(fd, sizeof(struct xroce_client_stats)) || fstat(fd, &brought))
		return NULL;
	list_for_each(struct session, session, &sessions, node)
		if (!fstat(session->stats, &held) && held.st_ino == brought.st_ino &&
		    held.st_dev == brought.st_dev)
			return session;
	return NULL;
}

void unmaps_start(struct fd_list *fds, struct xroce_reply *refusal)
{
	struct session *session = fds->count == 2 && is_userfault(fds->fds[1])
					  ? session_with_stats(fds->fds[0])
					  : NULL;

	if (!session) {
		refuse(refusal, EINVAL, "it takes a session's stats memfd and a userfaultfd");
		return;
	}

	struct unmaps *self = resources_have_spare_descriptors() ? calloc(1, sizeof(*self)) : NULL;

	if (!self) {
		refuse_failed_step(refusal, errno, "keep a userfaultfd");
		return;
	}
	unmaps_stop(session);
	*self = (struct unmaps){ session, session->peer, fds->fds[--fds->count], .stats = -1 };
	session->unmaps = self;
	loop_on_readable(&self->source, self->userfault, wake);
}

void unmaps_stop(struct session *session)
{
	struct unmaps *self = session->unmaps;

	if (!self)
		return;
	session->unmaps = NULL;
	self->session = NULL;
	loop_remove(&self->source);
	if (self->stats < 0)
		start_job(self, close_userfault, forget);
}
