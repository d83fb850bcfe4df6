/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "protocol/version.h"

#include <string.h>

#include "layouts.h"

#define VERSION XROCE_VERSION "+" LAYOUTS_DIGEST

_Static_assert(sizeof(VERSION) <= XROCE_VERSION_SIZE, "the version must end within its field");

const char protocol_version[XROCE_VERSION_SIZE] = VERSION;

bool protocol_version_is_ours(const char version[XROCE_VERSION_SIZE])
{
	return !strncmp(version, protocol_version, XROCE_VERSION_SIZE);
}
