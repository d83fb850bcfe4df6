/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The C library's file calls on the view of sysfs. It needs one device, xroce0. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <infiniband/verbs.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define DEVICE "/sys/class/infiniband/xroce0"
#define PORT DEVICE "/ports/1"

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define expect_errno(failed, error)             \
	do {                                    \
		assert_true(failed);            \
		assert_int_equal(errno, error); \
	} while (0)

/* Closes the descriptor. */
static void expect_text(int fd, const char *expected)
{
	char text[64] = "";

	assert_true(fd >= 0);
	assert_true(read(fd, text, sizeof(text) - 1) > 0);
	assert_string_equal(text, expected);
	close(fd);
}

TEST(the_devices_own_paths_exist)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/ibdev", list[0]->dev_path);
	expect_text(open(path, O_RDONLY), "xroce0\n");
	assert_string_equal(list[0]->ibdev_path, DEVICE);
	/* UCX and Mooncake leave out a device that fails these. */
	snprintf(path, sizeof(path), "/dev/infiniband/%s", list[0]->dev_name);
	assert_int_equal(stat(path, &status), 0);
	assert_true(S_ISCHR(status.st_mode));
	assert_int_equal(access(path, R_OK | W_OK), 0);
	ibv_free_device_list(list);
}

/* NCCL, libfabric and Mooncake look for the bus there. */
TEST(paths_resolve)
{
	char path[PATH_MAX], *allocated = realpath(DEVICE "/device/", NULL);

	assert_string_equal(allocated, DEVICE "/device");
	free(allocated);
	assert_string_equal(realpath(DEVICE "/../..", path), "/sys/class");
	expect_text(open(DEVICE "/device/numa_node", O_RDONLY), "-1\n");
	expect_text(
		open("//sys/./class/net/../infiniband/../infiniband/xroce0/node_type", O_RDONLY),
		"1: CA\n");
	expect_errno(readlink(DEVICE, path, sizeof(path)) < 0, EINVAL);
}

TEST(an_empty_gids_type_opens_and_cannot_be_read)
{
	int fd = open(PORT "/gid_attrs/types/100", O_RDONLY);
	char text[16];

	assert_true(fd >= 0);
	expect_errno(read(fd, text, sizeof(text)) < 0, EINVAL);
	close(fd);
}

TEST(mistakes_get_the_kernels_errors)
{
	char long_path[2 * PATH_MAX] = DEVICE;
	struct stat status;

	expect_errno(stat(DEVICE "1", &status), ENOENT);
	expect_errno(stat(DEVICE "/absent/..", &status), ENOENT);
	expect_errno(stat(PORT "/gids/01", &status), ENOENT);
	expect_errno(stat(PORT "/state/", &status), ENOTDIR);
	expect_errno(open(PORT "/state", O_RDONLY | O_DIRECTORY) < 0, ENOTDIR);
	expect_errno(open(PORT, O_WRONLY) < 0, EISDIR);
	expect_errno(!fopen(PORT "/state", "r+"), EACCES);
	expect_errno(!fopen(PORT "/new", "w"), EACCES);
	expect_errno(access(PORT "/state", X_OK), EACCES);
	expect_errno(chdir(PORT "/state"), ENOTDIR);
	memset(long_path + strlen(DEVICE), '/', PATH_MAX);
	expect_errno(stat(long_path, &status), ENAMETOOLONG);
}

TEST(descriptors_are_what_their_paths_are)
{
	int folder = open(PORT, O_RDONLY | O_DIRECTORY), copy = dup(folder);
	int file = openat(copy, "../1/state", O_RDONLY | O_CLOEXEC);
	struct stat by_path, by_descriptor;
	struct statx extended;

	assert_int_equal(fstat(copy, &by_descriptor), 0);
	assert_true(S_ISDIR(by_descriptor.st_mode));
	assert_int_equal(fstatat(folder, "state", &by_path, AT_SYMLINK_NOFOLLOW), 0);
	assert_int_equal(fstat(file, &by_descriptor), 0);
	assert_memory_equal(&by_path, &by_descriptor, sizeof(by_path));
	assert_int_equal(statx(file, "", AT_EMPTY_PATH, STATX_INO, &extended), 0);
	assert_int_equal(extended.stx_ino, by_path.st_ino);
	assert_int_equal(fcntl(file, F_GETFD), FD_CLOEXEC);
	assert_int_equal(fcntl(folder, F_GETFD), 0);
	expect_text(file, "4: ACTIVE\n");
	close(copy);
	close(folder);
}

TEST(streams_can_be_read_again)
{
	DIR *dir = opendir(PORT "/pkeys");

	assert_non_null(dir);
	assert_string_equal(readdir(dir)->d_name, ".");

	long second = telldir(dir);

	assert_string_equal(readdir(dir)->d_name, "..");
	assert_int_equal(readdir(dir)->d_type, DT_REG);
	errno = 0;
	expect_errno(!readdir(dir), 0);
	seekdir(dir, second);
	assert_string_equal(readdir(dir)->d_name, "..");
	rewinddir(dir);
	assert_string_equal(readdir(dir)->d_name, ".");
	expect_text(openat(dirfd(dir), "0", O_RDONLY), "0xffff\n");
	assert_int_equal(closedir(dir), 0);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int gid_table_length(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = ibv_open_device(list[0]);
	struct ibv_port_attr port;

	assert_non_null(context);
	assert_int_equal(ibv_query_port(context, 1, &port), 0);
	ibv_close_device(context);
	ibv_free_device_list(list);
	return port.gid_tbl_len;
}

TEST(scandir_and_glob_find_entries)
{
	struct dirent **entries;
	int count = scandir(PORT "/gids", &entries, is_visible, alphasort);
	glob_t found;

	assert_int_equal(count, gid_table_length());
	assert_string_equal(entries[2]->d_name, "10");
	while (count--)
		free(entries[count]);
	free(entries);
	assert_int_equal(glob("/sys/class/infiniband/*/ports/*/*state", 0, NULL, &found), 0);
	assert_int_equal(found.gl_pathc, 2);
	assert_string_equal(found.gl_pathv[1], PORT "/state");
	globfree(&found);
}

TEST(the_working_directory_may_lie_inside)
{
	int folder = open(PORT, O_RDONLY);
	char path[PATH_MAX];

	assert_int_equal(fchdir(folder), 0);
	close(folder);
	assert_string_equal(getcwd(path, sizeof(path)), PORT);
	expect_errno(!getcwd(path, 4), ERANGE);
	expect_text(open("link_layer", O_RDONLY), "Ethernet\n");
	assert_int_equal(chdir("../../../.."), 0);
	assert_string_equal(getcwd(path, sizeof(path)), "/sys/class");
	assert_int_equal(access("net/lo", F_OK), 0);
}

TEST(programs_built_for_an_older_c_library_see_it_too)
{
	int (*old_stat)(int, const char *, struct stat *) = dlsym(RTLD_DEFAULT, "__xstat");
	struct stat status;

	assert_int_equal(old_stat(0, DEVICE, &status), 0);
	assert_true(S_ISDIR(status.st_mode));
}

/* Before glibc 2.27, glob() did not use gl_lstat, and so make did not set it. */
TEST(a_program_gets_the_glob_that_it_was_built_for)
{
	__typeof__(glob) *first = dlvsym(RTLD_DEFAULT, "glob", "GLIBC_2.2.5")
					  ?: dlvsym(RTLD_DEFAULT, "glob", "GLIBC_2.17");
	glob_t found = { .gl_stat = stat };

	assert_int_equal(first("/proc/version", GLOB_ALTDIRFUNC, NULL, &found), 0);
	globfree(&found);
	assert_int_equal(first(PORT "/*state", 0, NULL, &found), 0);
	assert_int_equal(found.gl_pathc, 2);
	globfree(&found);
}

TEST(other_calls_behave_as_before)
{
	int (*probe)(int, const char *, int, unsigned int, void *) = dlsym(RTLD_DEFAULT, "statx");

	expect_errno(probe(0, NULL, 0, STATX_INO, NULL), EFAULT);
	assert_null(dlopen("/nonexistent.so", RTLD_NOW));
	errno = EDOM;
	expect_errno(!euidaccess(".", F_OK), EDOM);
	assert_int_equal(euidaccess("/", F_OK), 0);
	assert_non_null(dlerror());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_devices_own_paths_exist),
		cmocka_unit_test(paths_resolve),
		cmocka_unit_test(an_empty_gids_type_opens_and_cannot_be_read),
		cmocka_unit_test(mistakes_get_the_kernels_errors),
		cmocka_unit_test(descriptors_are_what_their_paths_are),
		cmocka_unit_test(streams_can_be_read_again),
		cmocka_unit_test(scandir_and_glob_find_entries),
		cmocka_unit_test(the_working_directory_may_lie_inside),
		cmocka_unit_test(programs_built_for_an_older_c_library_see_it_too),
		cmocka_unit_test(a_program_gets_the_glob_that_it_was_built_for),
		cmocka_unit_test(other_calls_behave_as_before),
	};

	cmocka_set_message_output(CM_OUTPUT_TAP);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
