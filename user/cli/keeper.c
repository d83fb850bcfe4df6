/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/keeper.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/rlimits.h"
#include "cli/automatic.h"
#include "cli/network.h"
#include "cli/summary.h"
#include "cmdline/text.h"

/* The shell's status for an end by a signal is this plus its number. */
enum {
	EXIT_BY_SIGNAL = 128
};

static sigset_t callers_mask;
static sighandler_t callers_way_with_children;

static long require(long result)
{
	int error = errno;

	if (result < 0)
		die("cannot start the program: %s%s", strerror(error), rlimits_behind(error).text);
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
	exit(EXIT_BY_SIGNAL + WTERMSIG(status));
}

/* A terminal sends these to the program too. */
static bool is_from_terminal(const struct signalfd_siginfo *info)
{
	return info->ssi_code == SI_KERNEL &&
	       (info->ssi_signo == SIGINT || info->ssi_signo == SIGQUIT ||
		info->ssi_signo == SIGWINCH);
}

/* The keeper takes signal numbers, and gives the wait status if it is to live on. */
__attribute__((noreturn)) static void stand_for_program(pid_t keeper, int line,
							const sigset_t *passed)
{
	struct pollfd sources[] = { { line, POLLIN, 0 },
				    { (int)require(signalfd(-1, passed, 0)), POLLIN, 0 } };
	struct signalfd_siginfo info;
	int status;

	while (poll(sources, ARRAY_SIZE(sources), -1) < 0 || !sources[0].revents)
		if (sources[1].revents && read(sources[1].fd, &info, sizeof(info)) > 0 &&
		    !is_from_terminal(&info))
			send(line, &info.ssi_signo, sizeof(int), MSG_NOSIGNAL);

	ssize_t size = recv(line, &status, sizeof(status), 0);

	/* The keeper left a signal unread, and its word comes after this error. */
	if (size < 0)
		size = recv(line, &status, sizeof(status), 0);
	if (size <= 0)
		waitpid(keeper, &status, 0);
	else if (!recv(line, &info, 1, 0))
		waitpid(keeper, NULL, 0);
	end_as(status);
}

/* 0 if it has gone. */
static pid_t parent_of(const char *process)
{
	FILE *file = fopen(text_format("/proc/%s/stat", process), "re");
	char line[128] = "";

	if (file) {
		line[fread(line, 1, sizeof(line) - 1, file)] = 0;
		fclose(file);
	}

	const char *name_end = strrchr(line, ')');

	return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

/* Sends it to each child but the daemon, and says whether there was one. */
static bool signal_children(int signal, pid_t daemon)
{
	DIR *processes = opendir("/proc");
	bool found = false;

	for (const struct dirent *entry; processes && (entry = readdir(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid <= 0 || pid == daemon || parent_of(entry->d_name) != getpid())
			continue;
		/* One that has become another user cannot be ended, and is not waited for then. */
		found |= !kill(pid, signal) || !signal;
	}
	if (processes)
		closedir(processes);
	text_release();
	return found;
}

/* The children of those that end become ours. */
static void outlast_descendants(int signal, pid_t *daemon)
{
	while (signal_children(signal, *daemon)) {
		pid_t pid = wait(NULL);

		for (; pid > 0; pid = waitpid(-1, NULL, WNOHANG))
			*daemon = pid == *daemon ? 0 : *daemon;
	}
	if (*daemon && !kill(*daemon, SIGKILL))
		waitpid(*daemon, NULL, 0);
}

/* False if the first process has been killed. */
static bool await_program(pid_t program, int line, pid_t *daemon, int *status)
{
	sigset_t ends;

	sigemptyset(&ends);
	sigaddset(&ends, SIGCHLD);

	struct pollfd sources[] = { { line, POLLIN, 0 },
				    { (int)require(signalfd(-1, &ends, SFD_NONBLOCK)), POLLIN, 0 },
				    { summary_fd(), POLLIN, 0 } };
	struct signalfd_siginfo info;
	int signal;

	for (;;) {
		poll(sources, ARRAY_SIZE(sources), -1);
		if (sources[0].revents && recv(line, &signal, sizeof(signal), 0) <= 0)
			return false;
		if (sources[0].revents)
			kill(program, signal);
		if (sources[2].revents)
			summary_gather();
		if (read(sources[1].fd, &info, sizeof(info)) < 0)
			continue;
		for (pid_t pid; (pid = waitpid(-1, status, WNOHANG)) > 0;) {
			if (pid == program)
				return true;
			*daemon = pid == *daemon ? 0 : *daemon;
		}
	}
}

__attribute__((noreturn)) static void keep(pid_t program, int line, pid_t daemon, bool summarizes)
{
	int status;

	if (!await_program(program, line, &daemon, &status)) {
		outlast_descendants(SIGKILL, &daemon);
		exit(EXIT_FAILURE);
	}
	if (summarizes)
		summary_print();
	send(line, &status, sizeof(status), MSG_NOSIGNAL);
	if (!daemon)
		exit(EXIT_SUCCESS);
	/* The network stays for what was left in the background. The caller need not wait. */
	if (signal_children(0, daemon)) {
		send(line, "", 1, MSG_NOSIGNAL);
		closefrom(STDIN_FILENO);
	}
	outlast_descendants(0, &daemon);
	exit(EXIT_SUCCESS);
}

static void start_program(int line, bool makes_network, bool summarizes)
{
	pid_t daemon = 0, keeper = getpid();
	sigset_t all;

	sigprocmask(SIG_SETMASK, &callers_mask, NULL);
	if (makes_network)
		daemon = network_launch();
	else
		automatic_provide_device();
	if (summarizes)
		summary_listen();
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	pid_t program = (pid_t)require(fork());

	if (program)
		keep(program, line, daemon, summarizes);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != keeper)
		exit(EXIT_FAILURE);
	signal(SIGCHLD, callers_way_with_children);
	sigprocmask(SIG_SETMASK, &callers_mask, NULL);
}

void keeper_run(bool makes_network, bool summarizes)
{
	static const int not_passed[] = { SIGCHLD, SIGTSTP, SIGTTIN, SIGTTOU };
	sigset_t passed;
	int line[2];

	sigfillset(&passed);
	for (size_t i = 0; i < ARRAY_SIZE(not_passed); i++)
		sigdelset(&passed, not_passed[i]);
	sigprocmask(SIG_BLOCK, &passed, &callers_mask);
	callers_way_with_children = signal(SIGCHLD, SIG_DFL);
	require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line));

	pid_t keeper = (pid_t)require(fork());

	close(line[!!keeper]);
	if (keeper)
		stand_for_program(keeper, line[0], &passed);
	start_program(line[1], makes_network, summarizes);
}
