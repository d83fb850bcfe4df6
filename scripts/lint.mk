# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# `make lint` checks everything, and `make lint FILES='a.c b.sh'` a few files or folders.

FILES ?= .ci bpf examples include packaging scripts selftests user
LINTED = $(shell find $(wildcard $(FILES)) -type f -not -name '*.pcap')
run_by = $(if $(LINTED),$(shell grep -lIE '^(\#!.*$(1))' $(LINTED)))

LINT_C = $(filter %.c %.h,$(LINTED))
LINT_SHELL = $(sort $(filter %.sh %.bash,$(LINTED)) $(call run_by,sh$$))
LINT_PYTHON = $(sort $(filter %.py,$(LINTED)) $(call run_by,python3))

.PHONY: lint lint-format lint-tidy lint-shell lint-python lint-folders format
lint:
	@scripts/packages check build xdp lint
	@$(MAKE) $(PARALLEL) XDP=yes --keep-going --output-sync lint-format lint-shell lint-python lint-tidy \
		$(if $(filter user,$(FILES:/=)),lint-folders)

lint-format:
	@$(if $(LINT_C),clang-format --dry-run -Werror $(LINT_C),:)
lint-shell:
	@$(if $(LINT_SHELL),shellcheck --external-sources $(LINT_SHELL),:)
lint-python:
	@$(if $(LINT_PYTHON),flake8 --max-line-length 100 $(LINT_PYTHON) && \
		mypy --ignore-missing-imports --scripts-are-modules --no-error-summary \
		--cache-dir $(BUILD)/mypy $(LINT_PYTHON),:)
lint-folders:
	@scripts/check-folders

# A stamp for each source, so that only what has changed is checked again.
ifneq ($(filter lint-tidy,$(MAKECMDGOALS)),)
CURRENT_HEADERS := $(wildcard $(shell scripts/releases path)/openmpi/include)
NEEDS_MISSING_HEADERS = $(if $(CURRENT_HEADERS),,%/current_api.c)
TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter-out $(NEEDS_MISSING_HEADERS),$(filter %.c,$(LINTED))))
-include $(TIDY_STAMPS:=.d)
endif
lint-tidy: $(TIDY_STAMPS)
	@:

tidy_flags = $(if $(filter %.bpf.c,$<),$(BPF_FLAGS),$(patsubst -I$(BUILD)%,-isystem $(BUILD)%,$(USER_FLAGS)))
$(BUILD)/tidy/selftests/middleware/%: USER_FLAGS += $(subst -I,-isystem ,$(shell pkg-config --cflags ompi-c))
$(BUILD)/tidy/%/current_api.c.ok: tidy_flags += -isystem $(CURRENT_HEADERS)

$(BUILD)/tidy/%.ok: % .clang-tidy | $(BUILD)/layouts.h
	$(call say,TIDY) $(CLANG) $(tidy_flags) -MM -MP -MT $@ -MF $@.d $<
	@clang-tidy --quiet $< -- $(tidy_flags) -fno-caret-diagnostics && touch $@

format:
	@clang-format -i $(LINT_C)
