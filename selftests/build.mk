# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Test programs, their sanitizer variants, and the targets that run them.

programs = $(patsubst %.c,$(BUILD)/%,$(filter-out %.bpf.c,$(wildcard $(1))))
helpers = $(filter-out %_test.o %_fuzz.o,$(call objects,$(1)))

UNIT_TESTS = $(call programs,selftests/unit/*/*_test.c)
BPF_TESTS = $(call programs,selftests/bpf/*_test.c)
FUZZERS = $(call programs,selftests/fuzz/*_fuzz.c)
BENCHMARKS = $(call programs,selftests/bench/*.c) $(BUILD)/selftests/bench/matrix
EXAMPLES = $(call programs,examples/*.c)
PROGRAM_FOLDERS = $(filter-out %/common/ $(call with_xdp,,%/unruly/),$(sort $(dir $(wildcard selftests/programs/*/*.c))))
PROGRAMS = $(call programs,selftests/programs/*.c) $(PROGRAM_FOLDERS:%/=$(BUILD)/%)

TEST_BPF_SOURCES = $(wildcard selftests/*/*.bpf.c)
TEST_BPF_OBJECTS = $(patsubst %.c,$(BUILD)/selftests/%.o,$(notdir $(TEST_BPF_SOURCES)))

$(TEST_BPF_OBJECTS): $(BUILD)/selftests/%.o: $$(wildcard selftests/*/$$*.c) | $(BUILD)/.packages
	$(compile_bpf)

$(call objects,selftests/bench/floor.c): $(BUILD)/selftests/floor.bpf.o

$(BUILD)/libunit.a: $(call objects,selftests/unit/support/*.c)
$(BUILD)/libbpftest.a: $(call helpers,selftests/bpf/*.c)
$(BUILD)/libfuzz.a: $(call helpers,selftests/fuzz/*.c)
$(BUILD)/libprograms.a: $(call objects,selftests/programs/common/*.c)

link_test = $(link) -fno-lto $(call libraries,$(TEST_LIBS)) $(LIBC)

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(call archives,unit core)
	$(link_test)

$(BUILD)/selftests/unit/daemon/gso_monitor_test: $(call objects,user/daemon/gso_monitor.c)

$(BPF_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(call archives,bpftest unit daemon host core)
	$(link_test)

$(FUZZERS): $(BUILD)/%: $(BUILD)/obj/%.o $(call archives,fuzz bpftest unit daemon host core)
	$(link_test) -fsanitize=fuzzer

$(PROGRAMS) $(BENCHMARKS): $(BUILD)/%: $$(call objects,$$*.c $$*/*.c) $(call archives,programs core)
	$(link_test)

# A finding must name the case's function, which a tail call would take off the stack.
$(call objects,selftests/programs/mistakes/*.c): override CFLAGS += -g -fno-optimize-sibling-calls

$(EXAMPLES): $(BUILD)/%: $(BUILD)/obj/%.o
	$(link) $(call libraries,libibverbs librdmacm)

variant = +@$(MAKE) BUILD=$(BUILD)/$(1) LTO= CFLAGS='-O1 -g -fno-omit-frame-pointer'
ASAN = -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: selftests unit-tests check-programs fuzz-programs thread-programs asan tsan fuzzers counting-fuzzers
selftests: all unit-tests $(BPF_TESTS) $(PROGRAMS) $(BENCHMARKS) $(EXAMPLES) $(TEST_BPF_OBJECTS) asan tsan
$(if $(filter selftests,$(call with_xdp,,$(MAKECMDGOALS))),$(error most tests need XDP=yes; `make check` does not))
unit-tests: $(UNIT_TESTS)
	@:
check-programs: all unit-tests $(PROGRAMS)
	@:
fuzz-programs: $(FUZZERS)
	@:
thread-programs: $(BUILD)/libxroce.so $(filter $(addprefix $(BUILD)/selftests/programs/,threads% bytecheck),$(PROGRAMS))
	@:

asan:
	$(call variant,asan) SANITIZE='$(ASAN)' unit-tests thread-programs
tsan:
	$(call variant,tsan) SANITIZE=-fsanitize=thread thread-programs
fuzzers:
	$(call variant,fuzz) CC=$(CLANG) SANITIZE='$(ASAN) -fsanitize=fuzzer-no-link' fuzz-programs
counting-fuzzers:
	$(call variant,coverage) CC=$(CLANG) SANITIZE='-fprofile-instr-generate -fcoverage-mapping' \
		fuzz-programs

# $(call prepare,GROUPS,TARGETS): a make of its own, since packages must come before any compiler.
prepare = +@scripts/packages install build xdp $(1) && $(MAKE) $(PARALLEL) XDP=yes $(2)

.PHONY: check test test-arm64 vmtest vmtest-all bench soak workload fuzz fuzz-coverage
check:
	+@scripts/packages check $(BUILD_PACKAGES) check && $(MAKE) $(PARALLEL) check-programs
	@selftests/run -c $(TESTS)
test:
	$(call prepare,test,selftests)
	@selftests/run $(TESTS)
test-arm64:
	@scripts/packages install build xdp arm64
	@scripts/cross
vmtest vmtest-all:
	$(call prepare,test vmtest,selftests)
	@selftests/vmtest.sh $(if $(KERNEL),-k '$(KERNEL)') $(if $(filter %-all,$@),-a $(TESTS))
bench:
	$(call prepare,bench,all $(BENCHMARKS) $(PROGRAMS))
	@selftests/bench/run
soak:
	$(call prepare,test,unit-tests)
	@selftests/soak
workload:
	$(call prepare,test,all $(PROGRAMS))
	@selftests/workload
fuzz:
	$(call prepare,test fuzz,all fuzzers)
	@selftests/fuzz/run $(FUZZ_SECONDS)
fuzz-coverage:
	$(call prepare,test fuzz,counting-fuzzers)
	@selftests/fuzz/coverage
