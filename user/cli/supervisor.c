/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/automatic.h"
#include "cli/check/check.h"
#include "cli/check/findings.h"
#include "cli/check/messages.h"
#include "cli/children.h"
#include "cli/launch.h"
#include "cli/listener.h"
#include "cli/network.h"
#include "cli/summary.h"
#include "cli/trace_file.h"
#include "cmdline/text.h"

static sigset_t callers_mask;
static sighandler_t callers_way_with_children;

static long require(long result)
{
	if (result < 0)
		fail_to_start("program");
	return result;
}

__attribute__((noreturn)) static void end_as(int status)
{
	sigset_t fatal;

	if (WIFEXITED(status))
		exit(WEXITSTATUS(status));
	prctl(PR_SET_DUMPABLE, 0);
	signal(WTERMSIG(status), SIG_DFL);
	sigemptyset(&fatal);
	sigaddset(&fatal, WTERMSIG(status));
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(WTERMSIG(status));
	/* A container's first process is spared. */
	exit(shell_status(status));
}

/* What the first process tells the supervisor. */
struct relayed_signal {
	int number;
	bool was_for_group; /* as far as can be told */
};

static struct relayed_signal relayed(const struct signalfd_siginfo *info)
{
	static const int from_terminal[] = { SIGINT, SIGQUIT, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU };
	struct relayed_signal signal = { .number = (int)info->ssi_signo };

	for (size_t i = 0; i < ARRAY_SIZE(from_terminal); i++)
		signal.was_for_group |=
			info->ssi_code == SI_KERNEL && signal.number == from_terminal[i];
	return signal;
}

/* The supervisor ends by giving the wait status, and then a byte if it is to live on. */
__attribute__((noreturn)) static void stand_for_program(pid_t supervisor, int line,
							const sigset_t *passed)
{
	struct pollfd sources[] = { { line, POLLIN, 0 },
				    { (int)require(signalfd(-1, passed, 0)), POLLIN, 0 } };
	struct signalfd_siginfo info;
	int status;

	while (poll(sources, ARRAY_SIZE(sources), -1) < 0 || !sources[0].revents) {
		if (!sources[1].revents || read(sources[1].fd, &info, sizeof(info)) < 0 ||
		    (pid_t)info.ssi_pid == supervisor)
			continue;

		struct relayed_signal signal = relayed(&info);

		send(line, &signal, sizeof(signal), MSG_NOSIGNAL);
	}

	ssize_t size = recv(line, &status, sizeof(status), 0);

	/* The supervisor left a signal unread, and its word comes after this error. */
	if (size < 0)
		size = recv(line, &status, sizeof(status), 0);
	if (size <= 0)
		waitpid(supervisor, &status, 0);
	else if (!recv(line, &info, 1, 0))
		waitpid(supervisor, NULL, 0);
	end_as(status);
}

/* The children of those that end become ours. */
static void outlast_descendants(int signal)
{
	while (children_signal(signal) && wait(NULL) > 0)
		while (waitpid(-1, NULL, WNOHANG) > 0)
			;
}

struct run {
	struct supervisor_duties duties;
	pid_t first, program, daemon; /* the last is 0 if there is none */
	pid_t group; /* the first's, which the program starts in */
	int line;
	bool is_stopped;
	int status;
};

/* The caller's shell sees only the first process, so that one stops whenever the program does. */
static bool note_children(struct run *run)
{
	for (pid_t pid; (pid = waitpid(-1, &run->status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
		if (pid != run->program)
			continue;
		if (run->is_stopped != WIFSTOPPED(run->status) && getppid() == run->first)
			kill(run->first, run->is_stopped ? SIGCONT : SIGSTOP);
		run->is_stopped = WIFSTOPPED(run->status);
		if (WIFEXITED(run->status) || WIFSIGNALED(run->status))
			return true;
	}
	return false;
}

/* False if the first process has been killed. */
static bool await_program(struct run *run)
{
	sigset_t changes;

	sigemptyset(&changes);
	sigaddset(&changes, SIGCHLD);

	struct pollfd sources[] = { { run->line, POLLIN, 0 },
				    { (int)require(signalfd(-1, &changes, SFD_NONBLOCK)), POLLIN,
				      0 },
				    { listeners_fd(), POLLIN, 0 } };
	struct signalfd_siginfo info;
	struct relayed_signal signal;
	int timeout = -1;

	do {
		poll(sources, ARRAY_SIZE(sources), timeout);
		if (sources[0].revents && recv(run->line, &signal, sizeof(signal), 0) <= 0)
			return false;
		if (sources[0].revents &&
		    (!signal.was_for_group || getpgid(run->program) != run->group))
			kill(run->program, signal.number);
		if (run->duties.checks)
			timeout = messages_hear();
		else if (sources[2].revents)
			listeners_hear();
	} while (read(sources[1].fd, &info, sizeof(info)) < 0 || !note_children(run));
	return true;
}

/* False if the first process has been killed. A SIGKILL for its group may end the program first. */
static bool pass_on_status(const struct run *run)
{
	return send(run->line, &run->status, sizeof(run->status), MSG_NOSIGNAL) > 0 &&
	       !(WIFSIGNALED(run->status) && WTERMSIG(run->status) == SIGKILL);
}

static void conclude(struct run *run)
{
	if (run->duties.ends_trace_file)
		trace_file_end();
	if (run->duties.checks)
		messages_finish();
	if (run->duties.summarizes || run->duties.checks)
		summary_stop();
	/* Beside an error, a word about falling back to TCP would point away from the cause. */
	if (run->duties.summarizes)
		summary_print();
	else if (run->duties.checks && !findings_have_error())
		summary_warn_if_unused();
	if (run->duties.checks)
		run->status = check_conclude(run->status);
}

__attribute__((noreturn)) static void keep(struct run *run)
{
	/* So that it outlasts a SIGKILL for the whole job. */
	setpgid(0, 0);

	bool has_ended = await_program(run);

	if (has_ended)
		conclude(run);
	if (!has_ended || !pass_on_status(run)) {
		outlast_descendants(SIGKILL);
	} else if (run->daemon && children_signal(0)) {
		/* The network stays for what was left in the background. The caller need not wait.
		 */
		send(run->line, "", 1, MSG_NOSIGNAL);
		closefrom(STDIN_FILENO);
		outlast_descendants(0);
	}
	/* Unless it has been waited for, the number is still its own. */
	if (run->daemon && !waitpid(run->daemon, NULL, WNOHANG) && !kill(run->daemon, SIGKILL))
		waitpid(run->daemon, NULL, 0);
	exit(EXIT_SUCCESS);
}

static void start_program(int line, struct supervisor_duties duties)
{
	struct run run = { .duties = duties, .first = getppid(), .group = getpgrp(), .line = line };
	pid_t supervisor = getpid();
	sigset_t all;

	sigprocmask(SIG_SETMASK, &callers_mask, NULL);
	if (duties.makes_network)
		run.daemon = network_launch();
	else
		automatic_provide_device();
	if (duties.summarizes || duties.checks)
		summary_listen();
	if (duties.checks)
		messages_listen();
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	run.program = (pid_t)require(fork());
	if (run.program)
		keep(&run);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != supervisor)
		exit(EXIT_FAILURE);
	signal(SIGCHLD, callers_way_with_children);
	sigprocmask(SIG_SETMASK, &callers_mask, NULL);
}

void supervisor_run(struct supervisor_duties duties)
{
	sigset_t passed;
	int line[2];

	sigfillset(&passed);
	sigdelset(&passed, SIGCHLD);
	sigprocmask(SIG_BLOCK, &passed, &callers_mask);
	callers_way_with_children = signal(SIGCHLD, SIG_DFL);
	require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line));

	pid_t supervisor = (pid_t)require(fork());

	close(line[!!supervisor]);
	if (supervisor)
		stand_for_program(supervisor, line[0], &passed);
	start_program(line[1], duties);
}
