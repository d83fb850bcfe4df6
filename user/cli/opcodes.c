/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/opcodes.h"

#include <ctype.h>
#include <string.h>

#include "cmdline/command.h"
#include "cmdline/spelling.h"
#include "cmdline/text.h"
#include "wire/cm.h"
#include "wire/opcode.h"

enum {
	OPCODE_COUNT = ARRAY_SIZE(opcode_table),
	LINE_WIDTH = 72
};

/* In the order of their attribute IDs. */
static const char *const cm_names[] = { "cm_req",  "cm_mra",  "cm_rej",	     "cm_rep",	   "cm_rtu",
					"cm_dreq", "cm_drep", "cm_sidr_req", "cm_sidr_rep" };

static const char *normalized(const char *name)
{
	char *copy = trimmed(name);

	for (char *c = copy; *c; c++)
		*c = *c == '-' || *c == ' ' ? '_' : tolower((unsigned char)*c);
	return copy;
}

static const char *full_name(unsigned int opcode)
{
	return opcode_table[opcode].name ? normalized(opcode_table[opcode].name) : NULL;
}

static const char *without_service(const char *name)
{
	const char *gap = strchr(name, '_');

	return gap ? gap + 1 : name;
}

static bool has_opcode(const uint8_t *set, unsigned int opcode)
{
	return set[opcode / 8] >> opcode % 8 & 1;
}

static void add_opcode(uint8_t *set, unsigned int opcode)
{
	set[opcode / 8] |= 1 << opcode % 8;
}

static bool is_followed_by(const char *name, const char *word, char next)
{
	return !strncmp(name, word, strlen(word)) && name[strlen(word)] == next;
}

/* Adds the opcodes whose name, with or without its service, is word and then the character next. */
static bool add_named(uint8_t *set, const char *word, char next)
{
	bool found = false;

	for (unsigned int opcode = 0; opcode < OPCODE_COUNT; opcode++) {
		const char *name = full_name(opcode);

		if (name && (is_followed_by(name, word, next) ||
			     is_followed_by(without_service(name), word, next))) {
			add_opcode(set, opcode);
			found = true;
		}
	}
	return found;
}

static bool add_word(uint8_t *set, const char *word)
{
	if (!isdigit((unsigned char)*word))
		return add_named(set, word, 0) || add_named(set, word, '_');
	add_opcode(set, parse_number("--opcode", word, 0, OPCODE_COUNT - 1));
	return true;
}

static void reject_name(const char *word)
{
	const char *names[2 * OPCODE_COUNT], *valid = "";
	unsigned int count = 0, column = 0;

	for (unsigned int opcode = 0; opcode < OPCODE_COUNT; opcode++) {
		const char *name = full_name(opcode);

		/* RC has every operation. */
		if (name && ((opcode & ROCE_SERVICE_MASK) == ROCE_RC || opcode == ROCE_CNP))
			names[count++] = without_service(name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(cm_names); i++)
		names[count++] = cm_names[i];
	for (unsigned int i = 0; i < count; i++) {
		bool wraps = !i || column + strlen(names[i]) > LINE_WIDTH;

		valid = text_format("%s%s%s", valid, wraps ? "\n  " : " ", names[i]);
		column = (wraps ? 3 : column + 1) + strlen(names[i]);
	}
	for (unsigned int opcode = 0; opcode < OPCODE_COUNT; opcode++)
		if (opcode_table[opcode].name)
			names[count++] = full_name(opcode);
	usage_error("unknown opcode \"%s\".%s The names are:%s\n"
		    "Put rc_, uc_, ud_ or xrc_ in front for one service. The first words of\n"
		    "a name, such as send or read_response, take all that start with them.",
		    printable(word), did_you_mean(word, names, count), valid);
}

static uint32_t cm_attribute(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(cm_names); i++)
		if (!strcmp(word, cm_names[i]))
			return CM_REQ + i;
	return 0;
}

void opcodes_parse(struct xroce_fault_rule *rule, const char *names)
{
	if (!names) {
		memset(rule->opcodes, 0xff, sizeof(rule->opcodes));
		return;
	}
	for (char *rest = text_format("%s", names); rest;) {
		const char *word = normalized(strsep(&rest, ","));

		rule->cm_attribute = cm_attribute(word);
		if (rule->cm_attribute && strchr(names, ','))
			usage_error("%s needs a rule of its own. --qp 1 takes every CM message.",
				    word);
		if (rule->cm_attribute)
			add_opcode(rule->opcodes, ROCE_UD | ROCE_SEND_ONLY);
		else if (!add_word(rule->opcodes, word))
			reject_name(word);
	}
}

/* Adds the word to the list if all that it names is in the set, and some of it is not yet listed.
 */
static void list_if_due(const char **list, uint8_t *listed, const uint8_t *set, const char *word)
{
	uint8_t named[OPCODE_COUNT / 8] = { 0 };
	bool is_news = false;

	add_word(named, word);
	for (size_t i = 0; i < sizeof(named); i++) {
		if (named[i] & ~set[i])
			return;
		is_news |= named[i] & ~listed[i];
	}
	if (is_news) {
		add_word(listed, word);
		*list = *list ? text_format("%s,%s", *list, word) : word;
	}
}

const char *opcodes_describe(const struct xroce_fault_rule *rule)
{
	static const char *const families[] = { "send", "write", "read", "read_response",
						"rc",	"uc",	 "ud",	 "xrc" };
	uint8_t listed[OPCODE_COUNT / 8] = { 0 };
	unsigned int count = 0;
	const char *list = NULL;

	if ((unsigned int)rule->cm_attribute - CM_REQ < ARRAY_SIZE(cm_names))
		return cm_names[rule->cm_attribute - CM_REQ];
	for (unsigned int opcode = 0; opcode < OPCODE_COUNT; opcode++)
		count += has_opcode(rule->opcodes, opcode);
	if (count == OPCODE_COUNT)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		list_if_due(&list, listed, rule->opcodes, families[i]);
	for (unsigned int opcode = 0; opcode < OPCODE_COUNT; opcode++) {
		const char *name = full_name(opcode) ?: text_format("0x%02x", opcode);

		list_if_due(&list, listed, rule->opcodes, without_service(name));
		list_if_due(&list, listed, rule->opcodes, name);
	}
	return list;
}
