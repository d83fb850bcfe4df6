/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/check/stacks.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "cli/json.h"
#include "cmdline/text.h"

enum {
	CACHED_OBJECTS = 16,
	MAX_SCOPE_DEPTH = 128,
	MAX_NAME_LENGTH = 1024
};

struct object {
	struct stat file;
	Dwfl *session;
	Dwfl_Module *module;
};

/* One return address, on its way out through the calls that were inlined there. */
struct lookup {
	struct json_object *frames;
	const char *object;
	uint64_t address;
	Dwarf_Die *unit;
	Dwarf_Addr pc; /* of the call, as the debug information counts */
	const char *file;
	Dwarf_Word line;
};

/* A test suite may rebuild a program between two runs of it. */
static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino &&
	       !memcmp(&a->st_ctim, &b->st_ctim, sizeof(a->st_ctim));
}

static Dwfl_Module *open_object(const char *path)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	static struct object cache[CACHED_OBJECTS];
	static unsigned int opened;
	struct stat file;

	if (stat(path, &file) || !S_ISREG(file.st_mode))
		return NULL;
	for (unsigned int i = 0; i < MIN(opened, CACHED_OBJECTS); i++)
		if (is_same_file(&cache[i].file, &file))
			return cache[i].module;

	struct object *object = &cache[opened++ % CACHED_OBJECTS];

	/* libdw would ask these servers for what it cannot find. The program keeps its own copy. */
	unsetenv("DEBUGINFOD_URLS");
	dwfl_end(object->session);
	*object = (struct object){ .file = file, .session = dwfl_begin(&callbacks) };
	if (!object->session)
		return NULL;
	object->module = dwfl_report_elf(object->session, path, path, -1, 0, true);
	dwfl_report_end(object->session, NULL, NULL);
	return object->module;
}

static bool matches_any(const char *text, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, text, 0))
		patterns++;
	return *patterns;
}

/* Without optimization they are functions of their own, which may have only their names. */
static bool is_rdma_core_inline(const char *function, const char *file)
{
	static const char *const headers[] = { "*/infiniband/verbs.h", "*/rdma/rdma_verbs.h",
					       "*/rdma/rdma_cma.h", NULL };
	static const char *const functions[] = {
		"ibv_*",	 "_*_ibv_*", "rdma_post_*", "rdma_reg_*", "rdma_get_????_comp",
		"rdma_dereg_mr", NULL
	};

	return file ? matches_any(file, headers) : function && matches_any(function, functions);
}

static void add_name(struct json_object *frame, const char *key, const char *name)
{
	if (name)
		add_text(frame, key, valid_utf8(text_format("%.*s", MAX_NAME_LENGTH, name)));
}

static void add_frame(const struct lookup *lookup, const char *function)
{
	if (is_rdma_core_inline(function, lookup->file))
		return;

	struct json_object *frame = json_object_new_object();
	const char *file = lookup->line ? lookup->file : NULL;
	Dwarf_Attribute attribute;

	add_name(frame, "function", function);
	if (file) {
		const char *folder =
			dwarf_formstring(dwarf_attr(lookup->unit, DW_AT_comp_dir, &attribute));

		add_name(frame, "file",
			 *file != '/' && folder && *folder == '/'
				 ? text_format("%s/%s", folder, file)
				 : file);
		add_number(frame, "line", lookup->line);
	}
	add_name(frame, "object", lookup->object);
	add_text(frame, "address", text_format("0x%" PRIx64, lookup->address));
	json_object_array_add(lookup->frames, frame);
}

static void move_to_call_site(struct lookup *lookup, Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;

	lookup->file = NULL;
	if (!dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &lookup->line) &&
	    !dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &index) &&
	    !dwarf_getsrcfiles(lookup->unit, &files, NULL))
		lookup->file = dwarf_filesrc(files, index, NULL, NULL);
}

/*
 * Adds the functions below parent that hold the call, and says whether there was one.
 * dwarf_getscopes() finds none that link-time optimization has inlined from another unit.
 */
static bool add_scopes(struct lookup *lookup, Dwarf_Die *parent, unsigned int depth)
{
	Dwarf_Die scope;

	if (depth == MAX_SCOPE_DEPTH || dwarf_child(parent, &scope))
		return false;
	do {
		int tag = dwarf_tag(&scope);

		if (tag == DW_TAG_namespace && add_scopes(lookup, &scope, depth + 1))
			return true;
		if (dwarf_haspc(&scope, lookup->pc) <= 0)
			continue;
		add_scopes(lookup, &scope, depth + 1);
		if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
			add_frame(lookup, dwarf_diename(&scope));
		if (tag == DW_TAG_inlined_subroutine)
			move_to_call_site(lookup, &scope);
		return true;
	} while (!dwarf_siblingof(&scope, &scope));
	return false;
}

/* Not dwfl_module_addrdie(), which needs an index that clang does not write. */
static bool find_line(struct lookup *lookup, Dwfl_Module *module)
{
	Dwarf_Addr bias;
	int number = 0;

	do {
		lookup->unit = dwfl_module_nextcu(module, lookup->unit, &bias);
		if (!lookup->unit)
			return false;
		lookup->pc = lookup->address - 1 - bias;
	} while (dwarf_haspc(lookup->unit, lookup->pc) <= 0);

	Dwarf_Line *line = dwarf_getsrc_die(lookup->unit, lookup->pc);

	lookup->file = dwarf_linesrc(line, NULL, NULL);
	dwarf_lineno(line, &number);
	lookup->line = number;
	return true;
}

static const char *symbol_at(Dwfl_Module *module, uint64_t address)
{
	GElf_Off offset;
	GElf_Sym symbol;
	const char *name =
		dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);

	return name && offset < symbol.st_size ? name : NULL;
}

static void add_frames(struct json_object *frames, const char *object, uint64_t address)
{
	struct lookup lookup = { .frames = frames, .object = object, .address = address };
	Dwfl_Module *module = open_object(object);

	if (!find_line(&lookup, module) || !add_scopes(&lookup, lookup.unit, 0))
		add_frame(&lookup, symbol_at(module, address - 1));
}

static bool is_in_libc(const struct place *place, unsigned int index)
{
	return !fnmatch("*/libc[.-]*", place->files + place->stack->frames[index].file, 0);
}

/* A thread starts in the C library. So does the main one, but for the program's _start(). */
static unsigned int count_own_frames(const struct place *place)
{
	unsigned int count = place->stack ? place->stack->frame_count : 0;

	if (count > 2 && is_in_libc(place, count - 2) &&
	    !fnmatch("__libc_start_main*",
		     symbol_at(open_object(place->files + place->stack->frames[count - 2].file),
			       place->stack->frames[count - 2].address - 1)
			     ?: "",
		     0))
		count--;
	while (count && is_in_libc(place, count - 1))
		count--;
	return count;
}

struct json_object *stack_describe(const struct place *place, size_t enough)
{
	struct json_object *frames = json_object_new_array();
	unsigned int count = count_own_frames(place);

	for (unsigned int i = 0; i < count && json_object_array_length(frames) < enough; i++)
		add_frames(frames, place->files + place->stack->frames[i].file,
			   place->stack->frames[i].address);
	return frames;
}
