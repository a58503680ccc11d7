# The builds for working on the kernels of mlp_train.cu. All else that the cases need is compiled once, as the
# harness, so an edit costs a second or two. docs/kernels.md has more.
#   make cases CASE=1,2            those cases; CASE_FLAGS has any other options
#   make check KERNELS=my/folder   take from there each kernel file that it has, in place of that section
#   make check TENSOR_CORES=1      judge a WMMA kernel at its own precision

LINKED ?= build
CASE_OPTIONS = $(if $(CASE),--case $(CASE)) $(if $(TENSOR_CORES),--tensor-cores) $(CASE_FLAGS)

# $(call build-kernels,OPTIONS) links the harness with the kernels, which the nogpu command compiles for the emulator.
define build-kernels
@mkdir -p "$(@D)" && $(call splice,kernels,$(KERNELS)) > "$(@D)/kernels.cu"
@NVCC=$(if $(word 2,$(RUN_NVCC)),,$(RUN_NVCC)) $(NOGPU) build $1 -ccbin $(lastword $(CXX)) -Xcompiler '$(WARNINGS) $(CPPFLAGS) $(CXXFLAGS)' \
  -I. -I"$(@D)" -c course/checked_kernels.cu -o "$(@D)/kernels.o" || $(EXPLAIN_KERNELS)
@$(LINK_CPU) $< "$(@D)/kernels.o" -o "$@" $(LDLIBS)
endef

# The hooks run at every access, and are never in a shared library, so they can reach a thread's variables directly.
$(call cpu-objects,nogpu/emulator/hooks.cpp): PART_FLAGS += -ftls-model=local-exec

# A compiler's words for these are no help, so a failed build ends with ours.
EXPLAIN_KERNELS = { awk '/^\#line/ { line = $$2 - 1; file = $$0; gsub(/^[^"]*"|"$$/, "", file); next } \
  { sub(/\/\/.*/, ""); at = file ":" ++line ": " } \
  /LAUNCH(_SHARED)?\(|exact::|sumBlock\(|dynamicShared</ { print at "this is not CUDA; CHANGELOG.md has the command that rewrites it" } \
  END { print "docs/kernels.md says what the kernels may use" }' "$(@D)/kernels.cu" >&2; exit 1; }

CPU_HARNESS := course/capstone.cu base/device/no_cuda.cpp course/cuda_runtime.cpp course/harness.cpp nogpu/emulator/hooks.cpp
build/harness/cpu.o: $(call cpu-objects,$(CPU_HARNESS) course/main.cpp)
build/harness/cuda.o: $(call cuda-objects,course/capstone.cu course/harness.cpp course/main.cpp base/device/runtime.cu \
  course/cuda_runtime.cpp)
build/harness/%.o:
	@mkdir -p $(@D)
	$(CXX) -r -nostdlib $(if $(FOR_MACOS),-keep_private_externs) $^ -o $@

# The kernels are compiled every time, since a file in another folder may be older than the last build.
$(LINKED)/cases/mlp_train: build/harness/$(if $(NVCC),cuda,cpu).o $(NOGPU) FORCE
ifeq ($(NVCC),)
	$(call build-kernels,)
else
	@$(call translate,kernels,$(KERNELS),$(@D))
	@$(COMPILE) -x cu -I"$(@D)" -c course/kernels.cu -o "$(@D)/kernels.o" || $(EXPLAIN_KERNELS)
	@$(LINK) $< "$(@D)/kernels.o" -o "$@" $(LDLIBS)
endif

$(LINKED)/check/mlp_train: build/harness/cpu.o $(NOGPU) FORCE
	$(call build-kernels,--check)

$(LINKED)/capstone.cu: FORCE
	@mkdir -p $(@D)
	@$(call splice,whole,$(KERNELS)) > $@.new && mv $@.new $@

.PHONY: cases check capstone
capstone: $(LINKED)/capstone.cu ## write build/capstone.cu: mlp_train.cu with the kernels of KERNELS=folder

cases: $(LINKED)/cases/mlp_train ## recompile just the kernels and run the cases; CASE=1,2 picks some
	@$< $(CASE_OPTIONS)

check: $(LINKED)/check/mlp_train ## the same on the emulator with every check on, as the autograder runs them
	@$< $(CASE_OPTIONS)
