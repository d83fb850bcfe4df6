/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* lookup LIBRARY: for each line "NAME VERSION", says where dlsym() and dlvsym() on its handle lead.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
	void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
	char name[128], version[128];

	if (!library)
		errx(1, "%s", dlerror() ?: "usage: lookup LIBRARY");
	while (scanf("%127s %127s", name, version) == 2) {
		void *function = dlvsym(library, name, version);
		Dl_info place;

		if (function != dlsym(library, name) || !dladdr(function, &place))
			errx(1, "dlsym() and dlvsym() do not both find %s", name);
		printf("%s %s %s\n", place.dli_sname ?: "?", version, basename(place.dli_fname));
	}
	return 0;
}
