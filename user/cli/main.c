/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/fault.h"
#include "cmdline/text.h"
#include "config.h"
#include "host/kernel.h"
#include "xroce/protocol.h"

static const struct command *const commands[] = {
	&up_command,	&down_command, &run_command,	 &check_command, &status_command,
	&stats_command, &top_command,  &capture_command, &fault_command, &doctor_command,
};

static void print_overview(FILE *out)
{
	fputs("Usage: xroce COMMAND [OPTIONS]\n\n"
	      "Gives RDMA programs a RoCE device on an ordinary network interface.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\nTo start:\n"
	      "  xroce run -- ibv_devinfo    # as any user, on UDP sockets\n"
	      "  sudo xroce up eth0          # or first make a device on XDP, for all users\n\n"
	      "`xroce COMMAND --help` says more, and `xroce --version` gives the version.\n",
	      out);
}

static bool is_word(const char *word, const char *name)
{
	return !strcasecmp(trimmed(word), name);
}

static int dispatch(int argc, char **argv)
{
	enum {
		HELP = ARRAY_SIZE(commands),
		VERSION,
		NAME_COUNT
	};
	static const char *const options[] = { "--help", "--version" };
	const char *names[NAME_COUNT] = { [HELP] = "help", [VERSION] = "version" };
	unsigned int chosen;

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		names[i] = commands[i]->name;
	if (is_word(argv[0], "-h"))
		chosen = HELP;
	else if (is_word(argv[0], "-V"))
		chosen = VERSION;
	else if (argv[0][0] == '-')
		chosen = HELP + choose("option", argv[0], options, ARRAY_SIZE(options));
	else
		chosen = choose("command", argv[0], names, NAME_COUNT);

	if (chosen < HELP && kernel_obstacle())
		die("this is %s", kernel_obstacle());
	if (chosen < HELP)
		return command_execute(commands[chosen], argc, argv);
	if (chosen == VERSION)
		puts(WITH_XDP ? "xroce " XROCE_VERSION : "xroce " XROCE_VERSION " without XDP");
	else if (argc > 1 && argv[1][0] != '-')
		return dispatch(2, (char *[]){ argv[1], "--help", NULL });
	else
		print_overview(stdout);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	/* Only the character set: numbers are for scripts too. */
	setlocale(LC_CTYPE, "");
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	int status = dispatch(argc - 1, argv + 1);

	if (fflush(stdout) || ferror(stdout))
		die("cannot write the output: %s", strerror(errno));
	return status;
}
