# The builds for working on the textbook kernels. All else that the cases need is compiled once, as the
# harness, so an edit costs a second or two. docs/kernels.md has more.
#   make cases CASE=1,2            those cases; CASE_FLAGS has any other options
#   make check KERNELS=my/folder   take from there each kernel file that it has
#   make check TENSOR_CORES=1      judge a WMMA kernel at its own precision

KERNELS ?= src/kernels
LINKED ?= build

EARLY := $(if $(CASE),$(if $(CASE_FLAGS)$(filter-out 1 2 3 4 5 6,$(subst $(comma), ,$(CASE))),,-early))
CASES_HARNESS := build/harness/$(if $(NVCC),cuda,cpu)$(EARLY).o
CASE_OPTIONS = $(if $(CASE),--case $(CASE)) $(if $(TENSOR_CORES),--tensor-cores) $(CASE_FLAGS)

TRANSLATE = $(call translate,$(KERNELS),$(@D))
KERNEL_UNIT = -DMLP_KERNELS_ONLY $(call translated,$(@D)) -c src/training/translated.cu
COMPILE_KERNELS = $(CXX) -std=c++17 -I. -O2 $(WARNINGS) $(NO_CUDA_INCLUDES) $(CPPFLAGS) $(CXXFLAGS) -x c++
# The compiler reports each load and store to nogpu/emulator/hooks.cpp. ThreadSanitizer is not linked.
# clang would leave out the load of `x += y`.
REPORT_ACCESSES := -g1 -fsanitize=thread $(if $(ROOMY),--param=tsan-instrument-func-entry-exit=0,-mllvm -tsan-instrument-read-before-write)
# So too each misaligned access, and each index past its array.
REPORT_MISUSE := -fsanitize=alignment,$(if $(ROOMY),bounds,array-bounds)

# The hooks run at every access, and are never in a shared library, so they can reach a thread's variables directly.
$(call cpu-objects,nogpu/emulator/hooks.cpp): private PART_FLAGS += -ftls-model=local-exec

# A compiler's words for these are no help, so a failed build ends with ours.
EXPLAIN_KERNELS = { awk '{ sub(/\/\/.*/, ""); at = FILENAME ":" FNR ": " } \
  /(^|[^a-z_])(asm|__asm__|__cluster_dims__|__nv_bfloat16|cudaStreamCreate|cudaMallocManaged)([^a-z_]|$$)/ || \
  /^[ \t]*\#[ \t]*include[ \t]*.(cub|thrust|cutlass|cuda_bf16)/ { print at "the emulator cannot run this" } \
  END { print "docs/kernels.md says what a kernel file may use" }' "$(KERNELS)"/*.cuh >&2; exit 1; }

# Only cases 7 and 8 use other engines than the textbook kernels, so a first verdict need not wait for those.
harness-cpu = $(call cpu-objects,$1 $(filter base/device/%,$(NO_CUDA_PARTS)) nogpu/emulator/hooks.cpp mlp_train.cu)
harness-cuda = $(call cuda-objects,$1 $(filter base/device/%,$(CUDA_PARTS))) $(MAIN_OBJECT)
HARNESS_PARTS := $(filter-out src/training/translated.cu,$(CASE_PARTS)) src/cases_only.cpp
EARLY_PARTS := $(filter-out trainer/% front/%,$(HARNESS_PARTS))

build/harness/cpu.o: $(call harness-cpu,$(HARNESS_PARTS) $(filter trainer/engines/%,$(NO_CUDA_PARTS)))
build/harness/cuda.o: $(call harness-cuda,$(HARNESS_PARTS) $(filter trainer/engines/%,$(BUILT_CUDA_PARTS)))
build/harness/cpu-early.o: $(call harness-cpu,$(EARLY_PARTS))
build/harness/cuda-early.o: $(call harness-cuda,$(EARLY_PARTS))
build/harness/%.o:
	@mkdir -p $(@D)
	$(CXX) -r -nostdlib $^ -o $@

# The kernels are compiled every time, since a file in another folder may be older than the last build.
$(LINKED)/cases/mlp_train: $(CASES_HARNESS) FORCE
	@$(TRANSLATE)
	@$(if $(NVCC),$(COMPILE) $(OWN_STREAM) -x cu,$(COMPILE_KERNELS)) $(KERNEL_UNIT) -o $(@D)/kernels.o || $(EXPLAIN_KERNELS)
	@$(LINK) $< $(@D)/kernels.o -o $@ $(LDLIBS)

$(LINKED)/check/mlp_train: build/harness/cpu$(EARLY).o FORCE
	@$(TRANSLATE)
	@$(COMPILE_KERNELS) $(REPORT_ACCESSES) $(REPORT_MISUSE) $(KERNEL_UNIT) -o $(@D)/kernels.o || $(EXPLAIN_KERNELS)
	@$(LINK_CPU) $< $(@D)/kernels.o -o $@ $(LDLIBS)

ifeq ($(wildcard $(KERNELS)/*.cuh),)
$(error KERNELS=$(KERNELS) is not a folder with .cuh files in it)
endif

.PHONY: cases check
cases: $(LINKED)/cases/mlp_train ## recompile just the kernels and run the cases; CASE=1,2 picks some
	@$< $(CASE_OPTIONS)

check: $(LINKED)/check/mlp_train ## the same on the emulator with every check on, as the autograder runs them
	@$< $(CASE_OPTIONS)
