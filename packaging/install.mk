# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# xroce finds the library at ../lib/xroce from its own folder, so only PREFIX moves either.

PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system
VERSION = $(shell sed -n 's/^\#define XROCE_VERSION "\(.*\)"/\1/p' include/xroce/protocol.h)
MAN_PAGES = $(BUILD)/man/xroce.8 $(BUILD)/man/xroced.8

# The shell gets these as variables, so that a path may hold any character.
install uninstall: export root = $(DESTDIR)$(PREFIX)
install uninstall: export units = $(DESTDIR)$(UNITDIR)
install: export daemon = $(PREFIX)/bin/xroced

$(BUILD)/man/%: docs/man/%.scd
	@scripts/packages check install
	$(call say,MAN) scdoc <$< >$@

.PHONY: install uninstall deb dist
install: all $(MAN_PAGES)
	install -D -t "$$root/bin" $(BUILD)/xroce $(BUILD)/xroced
	install -D -m 644 -t "$$root/lib/xroce" $(BUILD)/libxroce.so $(call with_xdp,$(BUILD)/xroce.bpf.o)
	install -D -m 644 -t "$$root/share/man/man8" $(MAN_PAGES)
	install -D -m 644 packaging/completion.bash "$$root/share/bash-completion/completions/xroce"
	awk -F @XROCED@ '{ print $$1 (NF > 1 ? ENVIRON["daemon"] $$2 : "") }' packaging/xroce@.service.in | \
		install -D -m 644 /dev/stdin "$$units/xroce@.service"

uninstall:
	rm -f "$$root"/bin/xroce "$$root"/bin/xroced "$$units/xroce@.service" \
		"$$root"/lib/xroce/libxroce.so "$$root"/lib/xroce/xroce.bpf.o \
		"$$root"/share/man/man8/xroce.8 "$$root"/share/man/man8/xroced.8 \
		"$$root"/share/bash-completion/completions/xroce
	[ ! -d "$$root/lib/xroce" ] || rmdir "$$root/lib/xroce"

deb:
	@scripts/packages install build xdp install deb
	@packaging/build-deb $(VERSION) $(BUILD)

dist: export ARCH ?= $(shell uname -m)
dist:
	@packaging/build-archive $(VERSION) "$$ARCH" $(BUILD)
