/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/mappings.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "unit/support/unit.h"

struct found {
	size_t count;
	struct mapping mappings[2];
};

static bool keep(const struct mapping *mapping, void *context)
{
	struct found *found = context;

	found->mappings[found->count++] = *mapping;
	return found->count < ARRAY_SIZE(found->mappings);
}

static void the_walk_starts_at_the_address_and_passes_holes(NO_STATE)
{
	size_t page = getpagesize();
	int file = memfd_create("a name with spaces", 0);
	uint8_t *bytes = mmap(NULL, 4 * page, PROT_NONE, MAP_SHARED, file, 0);
	struct found found = { 0 };
	struct stat status;

	assert_int_equal(fstat(file, &status), 0);
	assert_ptr_equal(mmap(bytes + 3 * page, page, PROT_READ, MAP_PRIVATE | MAP_FIXED, file,
			      (off_t)(26 * page)),
			 bytes + 3 * page);
	assert_int_equal(munmap(bytes + 2 * page, page), 0);
	mappings_walk((uintptr_t)bytes + page, keep, &found);

	assert_int_equal(found.count, 2);
	for (size_t i = 0; i < 2; i++) {
		assert_ptr_equal(found.mappings[i].start, bytes + 3 * page * i);
		assert_ptr_equal(found.mappings[i].end, bytes + 2 * page * (i + 1));
		assert_int_equal(found.mappings[i].offset, 26 * page * i);
		assert_int_equal(found.mappings[i].inode, status.st_ino);
		assert_int_equal(found.mappings[i].shared, !i);
	}
	found.count = 0;
	mappings_walk(UINTPTR_MAX, keep, &found);
	assert_int_equal(found.count, 0);
	close(file);
}

/* Last, since it cannot be undone. */
static void so_it_does_on_a_kernel_that_has_only_the_text(void **state)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	if (prctl(PR_GET_SECCOMP) < 0) {
		print_message("there is no seccomp here, as under qemu-user\n");
		skip();
	}
	assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
	assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			       (&(struct sock_fprog){ ARRAY_SIZE(rules), rules })),
			 0);
	the_walk_starts_at_the_address_and_passes_holes(state);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_walk_starts_at_the_address_and_passes_holes),
		cmocka_unit_test(so_it_does_on_a_kernel_that_has_only_the_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
