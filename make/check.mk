# The builds for working on the textbook kernels. All else that the cases need is compiled once, as the
# harness, so an edit costs a second or two. docs/kernels.md has more.
#   make cases CASE=1,2            those cases; CASE_FLAGS has any other options
#   make check KERNELS=my/folder   take from there each kernel file that it has

KERNELS ?= src/kernels
LINKED ?= build

HARNESS_SOURCES := mlp_train.cu $(filter-out src/kernels/%.cuh,$(HEADERS))
CASES_HARNESS := build/harness/$(if $(NVCC),cuda,cpu).o
CASE_OPTIONS = $(if $(CASE),--case $(CASE)) $(CASE_FLAGS)

# Lets a kernel file include <cuda_fp16.h> and its like where there is no CUDA.
NO_CUDA_INCLUDES := -Isrc/device/emulator/include
override CPPFLAGS += $(NO_CUDA_INCLUDES)

KERNEL_UNIT = -DMLP_KERNELS_ONLY -I"$(KERNELS)" -Isrc/kernels -include src/ops/textbook.h -c /dev/null
COMPILE_KERNELS = $(CXX) -std=c++17 -O2 $(WARNINGS) $(CPPFLAGS) $(CXXFLAGS) -x c++
# The compiler reports each load and store to src/device/emulator/hooks.h. ThreadSanitizer is not linked.
REPORT_ACCESSES := -g1 -fsanitize=thread
LINK_CPU = $(CXX) -pthread $(CXXFLAGS) $(LDFLAGS)

# A compiler's words for these are no help, so a failed build ends with ours.
EXPLAIN_KERNELS = { awk '{ sub(/\/\/.*/, ""); at = FILENAME ":" FNR ": " } \
  /<<</ { print at "launch with LAUNCH(kernel, grid, block, arguments...), not with <<< >>>" } \
  /extern[ \t].*__shared__/ { print at "for extern __shared__, write: float* name = dynamicShared<float>();" } \
  /(float|int|T)[ \t]+__shared__/ { print at "put __shared__ before the type" } \
  /(^|[^a-z_])(asm|wmma|cooperative_groups|__constant__)([^a-z_]|$$)/ { print at "the emulator cannot run this" } \
  /^[ \t]*\#[ \t]*include[ \t]*<(iostream|string|map|mma|cub|thrust|coop)/ { print at "a kernel file cannot include this" } \
  /^[ \t]*\#[ \t]*pragma[ \t]+once/ && "$(NVCC)" != "" { print at "remove this line: nvcc reads the file twice" } \
  END { print "docs/kernels.md says what a kernel file may use" }' "$(KERNELS)"/*.cuh >&2; exit 1; }

build/harness/cpu.o: $(HARNESS_SOURCES)
	@mkdir -p $(@D)
	$(COMPILE_CPU) -DMLP_HARNESS_ONLY -c $< -o $@

build/harness/cuda.o: $(HARNESS_SOURCES) build/toolchain
	@mkdir -p $(@D)
	$(COMPILE) -DMLP_HARNESS_ONLY -c $< -o $@

# The kernels are compiled every time, since a file in another folder may be older than the last build.
$(LINKED)/cases/mlp_train: $(CASES_HARNESS) FORCE
	@mkdir -p $(@D)
	@$(if $(NVCC),$(COMPILE) -x cu,$(COMPILE_KERNELS)) $(KERNEL_UNIT) -o $(@D)/kernels.o || $(EXPLAIN_KERNELS)
	@$(if $(NVCC),$(COMPILE),$(LINK_CPU)) $< $(@D)/kernels.o -o $@ $(LDLIBS)

$(LINKED)/check/mlp_train: build/harness/cpu.o FORCE
	@mkdir -p $(@D)
	@$(COMPILE_KERNELS) $(REPORT_ACCESSES) $(KERNEL_UNIT) -o $(@D)/kernels.o || $(EXPLAIN_KERNELS)
	@$(LINK_CPU) $< $(@D)/kernels.o -o $@ $(LDLIBS)

ifeq ($(wildcard $(KERNELS)/*.cuh),)
$(error KERNELS=$(KERNELS) is not a folder with .cuh files in it)
endif

.PHONY: cases check
cases: $(LINKED)/cases/mlp_train ## recompile just the kernels and run the cases; CASE=1,2 picks some
	@$< $(CASE_OPTIONS)

check: $(LINKED)/check/mlp_train ## the same on the emulator with every check on, as the autograder runs them
	@$< $(CASE_OPTIONS)
