# The builds for working on the kernels of mlp_train.cu. All else that the cases need is compiled once, as the
# harness, so an edit costs a second or two. docs/kernels.md has more.
#   make cases CASE=1,2            those cases; CASE_FLAGS has any other options
#   make check KERNELS=my/folder   take from there each kernel file that it has, in place of that section
#   make check TENSOR_CORES=1      judge a WMMA kernel at its own precision

LINKED ?= build
CASE_OPTIONS = $(if $(CASE),--case $(CASE)) $(if $(TENSOR_CORES),--tensor-cores) $(CASE_FLAGS)

TRANSLATE = $(call translate,kernels,$(KERNELS),$(@D))
KERNEL_UNIT = -I"$(@D)" -c course/kernels.cu
COMPILE_KERNELS = $(CXX) -std=c++17 -I. -O2 $(WARNINGS) $(CPPFLAGS) $(CXXFLAGS) -x c++
# The compiler reports each load and store to nogpu/emulator/hooks.cpp. ThreadSanitizer is not linked.
# clang would leave out the load of `x += y`.
REPORT_ACCESSES := -g1 -fsanitize=thread $(if $(ROOMY),--param=tsan-instrument-func-entry-exit=0,-mllvm -tsan-instrument-read-before-write)
# So too each misaligned access, and each index past its array.
REPORT_MISUSE := -fsanitize=alignment,$(if $(ROOMY),bounds,array-bounds)

# The hooks run at every access, and are never in a shared library, so they can reach a thread's variables directly.
$(call cpu-objects,nogpu/emulator/hooks.cpp): private PART_FLAGS += -ftls-model=local-exec

# A compiler's words for these are no help, so a failed build ends with ours.
EXPLAIN_KERNELS = { awk '/^\#line/ { line = $$2 - 1; file = $$0; gsub(/^[^"]*"|"$$/, "", file); next } \
  { sub(/\/\/.*/, ""); at = file ":" ++line ": " } \
  /(^|[^a-z_])(asm|__asm__|__cluster_dims__|__nv_bfloat16|cudaStreamCreate|cudaMallocManaged)([^a-z_]|$$)/ || \
  /^[ \t]*\#[ \t]*include[ \t]*.(cub|thrust|cutlass|cuda_bf16)/ { print at "the emulator cannot run this" } \
  /LAUNCH(_SHARED)?\(|exact::|sumBlock\(|dynamicShared</ { print at "this is not CUDA; CHANGELOG.md has the command that rewrites it" } \
  END { print "docs/kernels.md says what the kernels may use" }' "$(@D)/kernels.cu" >&2; exit 1; }

CPU_HARNESS := course/emulated.cpp course/harness.cpp nogpu/emulator/hooks.cpp
build/harness/cpu.o: $(call cpu-objects,$(CPU_HARNESS) course/main.cpp)
build/harness/cuda.o: $(call cuda-objects,course/capstone.cu course/harness.cpp course/main.cpp base/device/runtime.cu \
  nogpu/emulator/launch.cpp)
build/harness/%.o:
	@mkdir -p $(@D)
	$(CXX) -r -nostdlib $^ -o $@

# The kernels are compiled every time, since a file in another folder may be older than the last build.
$(LINKED)/cases/mlp_train: build/harness/$(if $(NVCC),cuda,cpu).o FORCE
	@$(TRANSLATE)
	@$(if $(NVCC),$(COMPILE) -x cu,$(COMPILE_KERNELS)) $(KERNEL_UNIT) -o $(@D)/kernels.o || $(EXPLAIN_KERNELS)
	@$(LINK) $< $(@D)/kernels.o -o $@ $(LDLIBS)

$(LINKED)/check/mlp_train: build/harness/cpu.o FORCE
	@$(TRANSLATE)
	@$(COMPILE_KERNELS) $(REPORT_ACCESSES) $(REPORT_MISUSE) $(KERNEL_UNIT) -o $(@D)/kernels.o || $(EXPLAIN_KERNELS)
	@$(LINK_CPU) $< $(@D)/kernels.o -o $@ $(LDLIBS)

$(LINKED)/capstone.cu: FORCE
	@mkdir -p $(@D)
	@$(call splice,whole,$(KERNELS)) > $@.new && mv $@.new $@

.PHONY: cases check capstone
capstone: $(LINKED)/capstone.cu ## write build/capstone.cu: mlp_train.cu with the kernels of KERNELS=folder

cases: $(LINKED)/cases/mlp_train ## recompile just the kernels and run the cases; CASE=1,2 picks some
	@$< $(CASE_OPTIONS)

check: $(LINKED)/check/mlp_train ## the same on the emulator with every check on, as the autograder runs them
	@$< $(CASE_OPTIONS)
