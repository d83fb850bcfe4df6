/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "config.h"

/* Makes a file of the build folder into the bytes from NAME_start to NAME_end. */
#define EMBED(name, file)                                                                          \
	__asm__(".pushsection .rodata\n"                                                           \
		".balign 8\n"                                                                      \
		".globl " #name "_start, " #name "_end\n"                                          \
		".hidden " #name "_start, " #name "_end\n" #name "_start: .incbin \"" BUILD_FOLDER \
		"/" file "\"\n" #name "_end:\n"                                                    \
		".popsection");                                                                    \
	extern const char name##_start[], name##_end[]

/* Its address and its size, as two arguments. */
#define EMBEDDED(name) name##_start, (size_t)(name##_end - name##_start)
