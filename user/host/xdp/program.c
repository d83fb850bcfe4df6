/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/xdp/program.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xdp/libxdp.h>

#include "xroce/maps.h"

/* A driver's reason for refusing a program reaches us only as a line of libbpf's. */
static _Thread_local char kernel_reason[XDP_REASON_SIZE];

static int note(const char *format, va_list arguments)
{
	static const char mark[] = "Kernel error message: ";
	char line[sizeof(kernel_reason)];
	va_list copy;

	va_copy(copy, arguments);
	if (getenv("XROCE_LOG"))
		vfprintf(stderr, format, copy);
	va_end(copy);
	vsnprintf(line, sizeof(line), format, arguments);

	const char *reason = strstr(line, mark);

	if (reason) {
		reason += strlen(mark);
		snprintf(kernel_reason, sizeof(kernel_reason), "%.*s", (int)strcspn(reason, "\n"),
			 reason);
	}
	return 0;
}

static int note_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_DEBUG ? 0 : note(format, arguments);
}

static int note_libxdp(enum libxdp_print_level level, const char *format, va_list arguments)
{
	return level == LIBXDP_DEBUG ? 0 : note(format, arguments);
}

void xdp_quiet_libraries(void)
{
	libbpf_set_print(note_libbpf);
	libxdp_set_print(note_libxdp);
}

static bool is_ours(const struct xdp_program *program)
{
	return !strcmp(xdp_program__name(program), XROCE_PROGRAM_NAME);
}

void xdp_inspect(uint32_t ifindex, struct attachment *attachment)
{
	struct xdp_multiprog *attached = xdp_multiprog__get_from_ifindex((int)ifindex);

	memset(attachment, 0, sizeof(*attachment));
	if (libxdp_get_error(attached))
		return;

	struct xdp_program *program = xdp_multiprog__main_prog(attached);

	attachment->generic = xdp_multiprog__attach_mode(attached) == XDP_MODE_SKB;
	attachment->dispatcher = program && !xdp_multiprog__is_legacy(attached);
	if (attachment->dispatcher) {
		for (program = NULL; (program = xdp_multiprog__next_prog(program, attached));)
			if (is_ours(program))
				attachment->id = xdp_program__id(program);
	} else if (program && is_ours(program)) {
		attachment->id = xdp_program__id(program);
	} else if (program) {
		attachment->foreign_id = xdp_program__id(program);
		snprintf(attachment->foreign_name, sizeof(attachment->foreign_name), "%s",
			 xdp_program__name(program));
	}
	xdp_multiprog__close(attached);
}

int xdp_attach(uint32_t ifindex, struct bpf_object *object, bool generic,
	       char reason[XDP_REASON_SIZE])
{
	struct xdp_program *program = xdp_program__from_bpf_obj(object, "xdp.frags");
	int error = (int)-libxdp_get_error(program);

	kernel_reason[0] = 0;
	if (!error) {
		xdp_program__set_xdp_frags_support(program, true);
		error = -xdp_program__attach(program, (int)ifindex,
					     generic ? XDP_MODE_SKB : XDP_MODE_NATIVE, 0);
		xdp_program__close(program);
	}
	snprintf(reason, XDP_REASON_SIZE, "%s", kernel_reason[0] ? kernel_reason : strerror(error));
	return error;
}

int xdp_detach(uint32_t ifindex, uint32_t program_id)
{
	struct xdp_program *program = xdp_program__from_id(program_id);
	int error = (int)-libxdp_get_error(program);
	struct attachment attachment;

	if (error)
		return error;
	xdp_inspect(ifindex, &attachment);
	error = -xdp_program__detach(program, (int)ifindex,
				     attachment.generic ? XDP_MODE_SKB : XDP_MODE_NATIVE, 0);
	xdp_program__close(program);
	return error;
}

static uint32_t pinned_program_id(const char *path)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);
	int fd = bpf_obj_get(path);

	if (fd < 0)
		return 0;
	bpf_obj_get_info_by_fd(fd, &info, &size);
	close(fd);
	return info.id;
}

/* Not libxdp_clean_references(), which would take those of the same ifindex in other namespaces. */
void xdp_unpin(uint32_t ifindex, uint32_t program_id)
{
	char path[PATH_MAX];
	glob_t pins = { 0 };

	snprintf(path, sizeof(path), "%s/xdp/dispatch-%u-*/prog*-prog",
		 getenv("LIBXDP_BPFFS") ?: "/sys/fs/bpf", ifindex);
	glob(path, 0, NULL, &pins);
	for (size_t i = 0; i < pins.gl_pathc; i++) {
		char *pin = pins.gl_pathv[i];

		if (pinned_program_id(pin) != program_id)
			continue;
		snprintf(path, sizeof(path), "%.*slink", (int)(strlen(pin) - strlen("prog")), pin);
		unlink(path);
		unlink(pin);
		rmdir(dirname(pin));
	}
	globfree(&pins);
}
