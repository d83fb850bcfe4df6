/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/check/check.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/adapters.h"
#include "cli/check/findings.h"
#include "cli/children.h"
#include "cli/json.h"
#include "cmdline/command.h"
#include "cmdline/text.h"

static uint64_t seed;
static const char *json_path;
static FILE *json_file;

/* Other commands' --json takes no value, so the word that follows may be the program's name. */
static void open_json(const char *path)
{
	struct stat file;

	if (!strncmp(path, "--", 2) ||
	    (!stat(path, &file) && S_ISREG(file.st_mode) && file.st_size && file.st_mode & S_IXUSR))
		usage_error("--json needs a file to write, and \"%s\" is %s.", printable(path),
			    *path == '-' ? "an option" : "a program");
	json_path = path;
	json_file = strcmp(path, "-") != 0 ? fopen(path, "we") : stdout;
	if (!json_file)
		die("cannot write \"%s\": %s", printable(path), strerror(errno));
}

void check_plan(const char *seed_text, const char *path)
{
	seed = seed_text ? parse_number("--seed", seed_text, 0, UINT64_MAX) : arc4random();
	setenv(XROCE_SEED_VARIABLE, text_format("%" PRIu64, seed), 1);
	if (path)
		open_json(path);
}

static const char *adapter(void)
{
	const struct adapter *adapter = adapter_find(getenv(XROCE_LIKE_VARIABLE) ?: "");

	return adapter ? adapter->name : NULL;
}

static bool write_json(int status)
{
	struct json_object *report = json_object_new_object();

	/* As text, since many readers of JSON keep only 53 bits of a number. */
	add_text(report, "seed", text_format("%" PRIu64, seed));
	json_object_object_add(report, "adapter",
			       adapter() ? json_object_new_string(adapter()) : NULL);
	add_number(report, "program_status", shell_status(status));
	findings_add_to_json(report);

	bool is_written = !json_object_to_fd(fileno(json_file), report,
					     JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
						     JSON_C_TO_STRING_NOSLASHESCAPE) &&
			  fputc('\n', json_file) != EOF && !fclose(json_file);

	if (!is_written)
		notice("cannot write \"%s\": %s", printable(json_path), strerror(errno));
	json_object_put(report);
	return is_written;
}

int check_conclude(int status)
{
	const char *like = adapter() ? text_format(" --like %s", adapter()) : "";

	notice("%s\nThe seed was %" PRIu64 "%s. To repeat: xroce check --seed %" PRIu64 "%s ...",
	       findings_summary(), seed,
	       adapter() ? text_format(", and the adapter %s", adapter()) : "", seed, like);

	bool is_written = !json_file || write_json(status);

	return status ?: W_EXITCODE(findings_have_error() || !is_written, 0);
}
