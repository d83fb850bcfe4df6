# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
BUILD ?= build
CFLAGS ?= -O2 -g
XROCE_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -fPIC -fno-semantic-interposition \
	-Iinclude -Iuser -I$(BUILD) -MMD -MP

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1:%=%/*.c)))

all: $(BUILD)/libxroce.so

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(XROCE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/libcore.a: $(call objects,user/base user/protocol user/wire user/transport user/cm user/link)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libxroce.so: $(call objects,user/verbs) $(BUILD)/libcore.a user/verbs/exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,--version-script=user/verbs/exports.map \
		$(filter-out %.map,$^) -lisal -o $@

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
