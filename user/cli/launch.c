/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/rlimits.h"
#include "cli/device.h"
#include "cmdline/text.h"
#include "protocol/pass.h"

enum {
	READY_FD = 3
};

void become_daemon(const char **argv)
{
	execv(argv[0], (char **)argv);
	die("cannot run %s: %s", printable(argv[0]), strerror(errno));
}

void fail_to_start(const char *what)
{
	int error = errno;

	die("cannot start the %s: %s%s", what, strerror(error), rlimits_behind(error).text);
}

/* Keeps only standard error, which the daemon gives up once it is ready. */
static void detach(int ready_fd, bool quiet)
{
	ready_fd = fcntl(ready_fd, F_DUPFD, READY_FD + 1);
	int null = open("/dev/null", O_RDWR);

	if (ready_fd < 0 || null < 0 || setsid() < 0 || chdir("/") ||
	    dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
	    (quiet && dup2(null, STDERR_FILENO) < 0) || dup2(ready_fd, READY_FD) < 0)
		fail_to_start("daemon");
	closefrom(READY_FD + 1);
}

/*
 * A container's first process inherits every orphan, so there the daemon's parent has to stay.
 * wait() overlooks a child that has no exit signal.
 */
static pid_t fork_unseen(void)
{
	return (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, 0);
}

static void shed_what_programs_set(void)
{
	sigset_t no_signal;

	sigemptyset(&no_signal);
	sigprocmask(SIG_SETMASK, &no_signal, NULL);
	unsetenv("LD_PRELOAD");
	unsetenv("NOTIFY_SOCKET");
	unsetenv(PASS_VARIABLE);
}

/* It serves later runs too, and the program may wait for all its children. */
static void disown(bool parent_stays)
{
	cpu_set_t every_cpu;
	pid_t pid = fork();

	if (pid < 0)
		fail_to_start("daemon");
	if (pid && parent_stays) {
		closefrom(STDERR_FILENO);
		waitpid(pid, NULL, 0);
	}
	if (pid)
		_exit(EXIT_SUCCESS);
	memset(&every_cpu, 0xff, sizeof(every_cpu));
	sched_setaffinity(0, sizeof(every_cpu), &every_cpu);
	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
}

enum role {
	ROLE_CHILD,
	ROLE_PRIVATE, /* a child too */
	ROLE_DISOWNED,
	ROLE_OPTIONAL /* disowned too */
};

/* Leaves the name empty unless the daemon has started. */
static pid_t launch(const char **argv, enum role role, char name[XROCE_NAME_SIZE + 1],
		    enum launch_outcome *outcome)
{
	bool parent_stays = role >= ROLE_DISOWNED && getpid() == 1;
	int ready[2] = { -1, -1 };

	argv[0] = own_file("xroced");
	argv[1] = text_format("--ready-fd=%d", READY_FD);

	pid_t pid = pipe2(ready, O_CLOEXEC) ? -1 : parent_stays ? fork_unseen() : fork();

	if (pid < 0 && role != ROLE_OPTIONAL)
		fail_to_start("daemon");
	if (!pid) {
		detach(ready[1], role == ROLE_OPTIONAL);
		if (role != ROLE_CHILD)
			shed_what_programs_set();
		if (role >= ROLE_DISOWNED)
			disown(parent_stays);
		become_daemon(argv);
	}
	close(ready[1]);

	ssize_t length = read(ready[0], name, XROCE_NAME_SIZE);

	name[MAX(length, 1) - 1] = 0;
	if (*name)
		*outcome = LAUNCH_STARTED;
	else
		*outcome = length > 0 ? LAUNCH_SERVED_BY_ANOTHER : LAUNCH_FAILED;
	close(ready[0]);
	return pid;
}

int launch_daemon(const char **argv, char name[XROCE_NAME_SIZE + 1])
{
	enum launch_outcome outcome;
	pid_t pid = launch(argv, ROLE_CHILD, name, &outcome);
	int status;

	if (outcome == LAUNCH_STARTED)
		return EXIT_SUCCESS;
	if (waitpid(pid, &status, 0) < 0)
		return EXIT_FAILURE;
	if (WIFEXITED(status))
		return WEXITSTATUS(status) ?: EXIT_FAILURE;
	while (argv[1])
		argv++;
	die("the daemon died while starting: %s.\n`sudo xroce down %s` restores the interface.",
	    strsignal(WTERMSIG(status)), printable(*argv));
}

pid_t launch_private_daemon(void)
{
	const char *argv[] = { NULL, NULL, "--private", text_format("--hold=%d", getpid()), NULL };
	char name[XROCE_NAME_SIZE + 1];
	enum launch_outcome outcome;
	pid_t pid = launch(argv, ROLE_PRIVATE, name, &outcome);

	if (outcome == LAUNCH_STARTED)
		return pid;
	waitpid(pid, NULL, 0);
	die("the private network could not be started.");
}

enum launch_outcome launch_automatic_daemon(char name[XROCE_NAME_SIZE + 1], bool is_optional)
{
	const char *argv[] = { NULL, NULL, "--automatic", NULL };
	enum launch_outcome outcome;
	pid_t pid = launch(argv, is_optional ? ROLE_OPTIONAL : ROLE_DISOWNED, name, &outcome);

	/* This too overlooks a parent that stays. */
	if (pid > 0)
		waitpid(pid, NULL, 0);
	return outcome;
}
