/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a mistyped word was meant to be. */
#pragma once

/* A sentence after a space if word is one of the names, mistyped or cut short. Otherwise "". */
const char *did_you_mean(const char *word, const char *const *names, unsigned int count);

/* A sentence that lists the names, in lines that fit a message. */
const char *list_choices(const char *const *names, unsigned int count);
