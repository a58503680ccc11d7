# Compiles each part of the program as an object of its own, so that they build side by side and an edit
# rebuilds only its part. A .cpp part is host code. A .cu part has kernels, and goes to nvcc if there is one.

# The compiler's time goes where the program's does. Parts with inner loops get OPTIMIZE, those that only steer
# get next to none, and the rest get a little.
HOT_PARTS := src/training/translated.cu src/reference/product.cpp trainer/engines/simd/engine.cpp trainer/data/cell_loops.cpp \
  nogpu/emulator/launch.cpp nogpu/emulator/hooks.cpp
COLD_PARTS := mlp_train.cu src/cases_only.cpp front/capstone_run.cpp front/capstone_files.cpp \
  $(addprefix trainer/,cli/commands.cpp engines/choose.cpp api/training.cpp library/library.cpp files/model_file.cpp)
LEVEL = $(if $(filter $(HOT_PARTS),$<),$(OPTIMIZE),$(OPTIMIZE:-O3=$(if $(filter $(COLD_PARTS),$<),-Og,$(WARM_LEVEL))))
WARM_LEVEL = -O1

# The parts that src/parts.h includes between two patterns.
parts-between = $(shell sed -n '/$1/,/$2/s|^\#include "\(.*\.c[up]*\)".*|\1|p' front/parts.h)
CASE_PARTS := $(subst /textbook.cu,/translated.cu,$(call parts-between,cases need,other commands))
COMMAND_PARTS := $(call parts-between,other commands,ifdef)
CUDA_PARTS := $(call parts-between,ifdef,else)
NO_CUDA_PARTS := $(call parts-between,else,endif)

# The hot parts go first: of an inline function that several have, the linker keeps the first copy.
hot-first = $(filter $(HOT_PARTS),$1) $(filter-out $(HOT_PARTS) $(COLD_PARTS),$1) $(filter $(COLD_PARTS),$1)
cpu-objects = $(patsubst %,build/objects/cpu/%.o,$(call hot-first,$1))
cuda-objects = $(foreach part,$(call hot-first,$1),build/objects/$(if $(filter %.cu,$(part)),cuda,cpu)/$(part).o)
objects = $(call $(if $(NVCC),cuda,cpu)-objects,$1)

# mlp_train.cu holds no kernel, so it is host code too.
MAIN_OBJECT := build/objects/cpu/mlp_train.cu.o
CPU_OBJECTS := $(call cpu-objects,$(CASE_PARTS) $(COMMAND_PARTS) $(NO_CUDA_PARTS))
# A build for older cards alone could never launch the kernels for sm_90.
BUILT_CUDA_PARTS := $(if $(filter-out %_75 %_80 %_86 %_87 %_89,$(if $(filter file override,$(origin ARCH)),$(PRESENT),$(ARCHES))),$(CUDA_PARTS),\
  $(filter-out trainer/engines/persistent/sm90_%,$(CUDA_PARTS)) trainer/engines/persistent/no_sm90.cpp)
CUDA_OBJECTS := $(call cuda-objects,$(CASE_PARTS) $(COMMAND_PARTS) $(BUILT_CUDA_PARTS))

# g++ spends a tenth of its time collecting garbage, unless it is told that there is room.
ROOMY := $(if $(findstring Free Software,$(shell $(CXX) --version 2>/dev/null)),--param=ggc-min-heapsize=600000)
PART_FLAGS = $(LEVEL) -DMLP_SEPARATE_PARTS -MMD -MP -c

build/objects/cpu/standard.h.gch: make/standard.h build/objects/cpu/command
	@cp $< $(@D)
	$(CXX_COMMAND) $(OPTIMIZE) -x c++-header $(@D)/standard.h -o $@

build/objects/cpu/%.o: % build/objects/cpu/standard.h.gch
	@mkdir -p $(@D)
	$(CXX_COMMAND) $(if $(findstring ggc-,$(CXXFLAGS)),,$(ROOMY)) $(PART_FLAGS) -include build/objects/cpu/standard.h -x c++ $< -o $@

build/objects/cuda/%.o: % build/toolchain
	@mkdir -p $(@D)
	$(NVCC_COMMAND) $(PART_FLAGS) $< -o $@

# $(call translate,KERNELS,OUT) rewrites the kernel files' CUDA, and $(call translated,OUT) are the flags to
# compile the result. A launch with no stream must go to the program's own.
translate = mkdir -p "$2" && KERNELS="$1" OUT="$2" LC_ALL=C awk -f make/translate.awk
translated = -I"$1" -Isrc/kernels
OWN_STREAM := --default-stream per-thread

build/kernels/kernels.cuh: make/translate.awk $(shell find src/kernels)
	@$(call translate,src/kernels,$(@D))
build/objects/cpu/src/training/translated.cu.o build/objects/cuda/src/training/translated.cu.o: build/kernels/kernels.cuh
build/objects/cpu/src/training/translated.cu.o: private PART_FLAGS += $(call translated,build/kernels)
build/objects/cuda/src/training/translated.cu.o: private PART_FLAGS += $(call translated,build/kernels) $(OWN_STREAM)

# The generic kernel's interpreter is a tenth faster with a jump table, which nvcc makes only if it is asked.
build/objects/cuda/trainer/engines/persistent/generic/kernel.cu.o: private PART_FLAGS += \
  $(shell $(RUN_NVCC) --help 2>/dev/null | grep -q jump-table-density && echo --jump-table-density=10)

# For the tests' drivers, which take just the parts that they need.
build/objects/cpu.a: $(CPU_OBJECTS)
build/objects/cuda.a: $(CUDA_OBJECTS)
build/objects/%.a:
	@rm -f $@
	@$(AR) rcs $@ $^

-include $(shell find build/objects -name '*.d' 2>/dev/null)

# Use every core, unless several goals were named: those may count on their order.
JOBS ?= $(or $(shell nproc 2>/dev/null || sysctl -n hw.ncpu 2>/dev/null),1)
ifeq ($(MAKELEVEL)$(word 2,$(MAKECMDGOALS))$(filter -j%,$(MAKEFLAGS)),0)
ifeq ($(filter sanitize fuzz lint,$(MAKECMDGOALS)),)
MAKEFLAGS += -j$(JOBS)
endif
endif
