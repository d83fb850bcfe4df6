/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* XRC domains that several processes open on one file. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common/side_socket.h"
#include "fixture.h"

static struct ibv_xrcd *open_domain(int file, int oflags)
{
	return ibv_open_xrcd(the.context, &(struct ibv_xrcd_init_attr){
						  IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
						  file, oflags });
}

struct holder {
	pid_t pid;
	int side_socket;
};

/* It closes its domain at the first meeting, and then lives until it is killed. */
static struct holder start_holder(int file, int oflags)
{
	int ends[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	fflush(NULL);

	pid_t pid = fork();

	if (!pid) {
		close(ends[0]);
		open_fixture(NULL);

		struct ibv_xrcd *domain = made(open_domain(file, oflags));

		side_socket_meet(ends[1]);
		side_socket_meet(ends[1]);
		done(ibv_close_xrcd(domain));
		side_socket_meet(ends[1]);
		side_socket_meet(ends[1]);
		_exit(0);
	}
	close(ends[1]);
	side_socket_meet(ends[0]);
	return (struct holder){ pid, ends[0] };
}

static void close_domain_of(struct holder holder)
{
	side_socket_meet(holder.side_socket);
	side_socket_meet(holder.side_socket);
}

static void kill_holder(struct holder holder)
{
	assert_ok(kill(holder.pid, SIGKILL));
	assert_int_equal(waitpid(holder.pid, NULL, 0), holder.pid);
	close(holder.side_socket);
}

static void expect_no_domain(int file)
{
	assert_refused(open_domain(file, 0), ENOENT);
	assert_ok(ibv_close_xrcd(made(open_domain(file, O_CREAT | O_EXCL))));
}

TEST(an_xrc_domain_is_refused_while_another_process_has_it)
{
	int file = memfd_create("domain", 0), other = memfd_create("other", 0);
	struct holder holder = start_holder(file, O_CREAT | O_EXCL);

	assert_refused(open_domain(file, O_CREAT | O_EXCL), EEXIST);
	assert_refused(open_domain(file, 0), EOPNOTSUPP);
	expect_no_domain(other);
	close_domain_of(holder);
	expect_no_domain(file);
	kill_holder(holder);
	close(file);
	close(other);
}

TEST(a_second_xrc_domain_on_one_file_is_announced)
{
	int file = memfd_create("domain", 0), log = memfd_create("log", 0);
	int errors = dup(STDERR_FILENO);
	struct holder holder = start_holder(file, O_CREAT);
	char text[256] = "";

	dup2(log, STDERR_FILENO);

	struct ibv_xrcd *domain = open_domain(file, O_CREAT);

	dup2(errors, STDERR_FILENO);
	assert_non_null(domain);
	assert_true(pread(log, text, sizeof(text) - 1, 0) > 0);
	assert_non_null(strstr(text, "another process has an XRC domain on this file"));
	kill_holder(holder);
	close(errors);
	close(log);
	close(file);
}

TEST(an_xrc_domain_lasts_until_its_last_process_dies)
{
	int file = memfd_create("domain", 0);
	struct holder first = start_holder(file, O_CREAT), second = start_holder(file, O_CREAT);

	kill_holder(first);
	assert_refused(open_domain(file, O_CREAT | O_EXCL), EEXIST);
	kill_holder(second);
	expect_no_domain(file);
	close(file);
}

TEST(a_forked_child_keeps_no_xrc_domain_alive)
{
	int file = memfd_create("domain", 0), other = memfd_create("other", 0);
	struct ibv_xrcd *domain = made(open_domain(file, O_CREAT));
	struct holder child = start_holder(other, O_CREAT);

	assert_ok(ibv_close_xrcd(domain));
	expect_no_domain(file);
	kill_holder(child);
	close(file);
	close(other);
}

/* File systems give a freed inode's number to the next file. */
TEST(a_new_file_does_not_get_the_xrc_domain_of_a_deleted_one)
{
	for (int i = 0; i < 8; i++) {
		FILE *file = made(tmpfile());

		assert_non_null(open_domain(fileno(file), O_CREAT | O_EXCL));
		assert_ok(fclose(file));
	}
}
