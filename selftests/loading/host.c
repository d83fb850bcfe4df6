/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* host lazy|now|deep PLUGIN: loads it, calls its main(), and unloads it, twice. Links no verbs. */
#include <dlfcn.h>
#include <err.h>
#include <string.h>

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: host lazy|now|deep PLUGIN");

	int flags = strcmp(argv[1], "lazy") ? RTLD_NOW : RTLD_LAZY;

	if (!strcmp(argv[1], "deep"))
		flags |= RTLD_DEEPBIND;
	for (int round = 0; round < 2; round++) {
		void *plugin = dlopen(argv[2], flags);
		int (*run)(void) = plugin ? dlsym(plugin, "main") : NULL;

		if (!run)
			errx(1, "%s", dlerror());
		if (run() || dlclose(plugin))
			return 1;
	}
	return 0;
}
