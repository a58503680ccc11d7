# Compiles each part of the program as an object of its own, so that they build side by side and an edit
# rebuilds only its part. A .cpp part is host code. A .cu part has kernels, and goes to nvcc if there is one.

# The compiler's time goes where the program's does. Parts with inner loops get OPTIMIZE, those that only steer
# get next to none, and the rest get a little.
HOT_PARTS := course/kernels.cu nogpu/emulator/hooks.cpp \
  $(addprefix trainer/,engines/textbook/kernels.cu engines/cpu.cpp data/cell_loops.cpp)
COLD_PARTS := course/main.cpp course/harness.cpp base/device/no_cuda.cpp front/main.cpp \
  $(addprefix trainer/,api/training.cpp library/library.cpp)
LEVEL = $(if $(filter $(HOT_PARTS),$<),$(OPTIMIZE),$(OPTIMIZE:-O3=$(if $(filter $(COLD_PARTS),$<),-Og,$(WARM_LEVEL))))
WARM_LEVEL = -O1

# The parts that the two lists include between two patterns. The starter has the course's alone.
parts-between = $(shell sed -n '/$1/,/$2/s|^\#include "\(.*\.c[up]*\)".*|\1|p' $3)
PART_LISTS := course/parts.h $(wildcard front/parts.h)
parts-of-all = $(foreach list,$(PART_LISTS),$(call parts-between,$1,$2,$(list)))
COMMON_PARTS := $(call parts-of-all,format off,ifdef) $(if $(wildcard front),,course/main.cpp)
CUDA_PARTS := $(call parts-of-all,ifdef,else)
NO_CUDA_PARTS := $(call parts-of-all,else,endif)

# The hot parts go first: of an inline function that several have, the linker keeps the first copy.
hot-first = $(filter $(HOT_PARTS),$1) $(filter-out $(HOT_PARTS) $(COLD_PARTS),$1) $(filter $(COLD_PARTS),$1)
cpu-objects = $(patsubst %,build/objects/cpu/%.o,$(call hot-first,$1))
cuda-objects = $(foreach part,$(call hot-first,$1),build/objects/$(if $(filter %.cu,$(part)),cuda,cpu)/$(part).o)
objects = $(call $(if $(NVCC),cuda,cpu)-objects,$1)

CPU_OBJECTS := $(call cpu-objects,$(COMMON_PARTS) $(NO_CUDA_PARTS))
# A build for older cards alone could never launch the kernels for sm_90.
BUILT_CUDA_PARTS := $(if $(filter-out %_75 %_80 %_86 %_87 %_89,$(if $(filter file override,$(origin ARCH)),$(PRESENT),$(ARCHES))),$(CUDA_PARTS),\
  $(filter-out trainer/engines/persistent/sm90_%,$(CUDA_PARTS)) $(wildcard trainer/engines/persistent/no_sm90.cpp))
CUDA_OBJECTS := $(call cuda-objects,$(COMMON_PARTS) $(BUILT_CUDA_PARTS))

# g++ spends a tenth of its time collecting garbage, unless it is told that there is room.
ROOMY := $(if $(findstring Free Software,$(shell $(CXX) --version 2>/dev/null)),--param=ggc-min-heapsize=600000)
FOR_A_PART = $(if $(findstring ggc-,$(CXXFLAGS)),,$(ROOMY))
PART_FLAGS = $(LEVEL) -MMD -MP -c

build/objects/cpu/standard.h.gch: make/standard.h build/objects/cpu/command
	@cp $< $(@D)
	$(CXX_COMMAND) $(OPTIMIZE) -x c++-header $(@D)/standard.h -o $@

build/objects/cpu/%.o: % build/objects/cpu/standard.h.gch
	@mkdir -p $(@D)
	$(CXX_COMMAND) $(FOR_A_PART) $(PART_FLAGS) -include build/objects/cpu/standard.h -x c++ $< -o $@

# The capstone's few parts would not earn back the time to precompile that header.
CAPSTONE_OBJECTS := $(call cpu-objects,$(wildcard base/*/*.cpp nogpu/*/*.cpp course/*.cpp course/*.cu))
$(CAPSTONE_OBJECTS): build/objects/cpu/%.o: % build/objects/cpu/command
	@mkdir -p $(@D)
	$(CXX_COMMAND) $(FOR_A_PART) $(PART_FLAGS) -x c++ $< -o $@

# nvcc also lists the files that a #line names, though it does not read them. An edit of a kernel would then compile the cases.
build/objects/cuda/%.o: % build/toolchain
	@mkdir -p $(@D)
	$(NVCC_COMMAND) $(PART_FLAGS) $< -o $@
	@sed -i '/^ *mlp_train\.cu/d; /translated\/new\//d' $(@:.o=.d)

include nogpu/nogpu.mk

# $(call translate,PART,KERNELS,FOLDER) writes that part of mlp_train.cu into FOLDER, for the GPU and for the emulator.
splice = PART=$1 KERNELS="$2" LC_ALL=C awk -f course/splice.awk mlp_train.cu
translate = mkdir -p "$3" && $(splice) > "$3/$1.cu" && $(NOGPU) embed "$3/$1.cu" "$3/$1"
TRANSLATED := build/translated/kernels_cpu.cuh build/translated/cases_cpu.cuh

# An edit of the kernels only moves the lines of the cases. Their files then keep their dates, and are not compiled again.
# It is the file in new/ that tells make when they were last written.
$(TRANSLATED): build/translated/%_cpu.cuh: build/translated/new/%.cu ;
build/translated/new/%.cu: mlp_train.cu course/splice.awk $(NOGPU)
	@$(call translate,$*,,$(@D))
	@cd build/translated && for file in $*_includes.h $*_gpu.cuh $*_cpu.cuh; do \
	  [ $* = kernels ] || [ "$$(grep -sv '^#line' $$file)" != "$$(grep -v '^#line' new/$$file)" ] || touch -r $$file new/$$file; \
	  mv new/$$file $$file; \
	done

KERNELS_OBJECTS := $(call cpu-objects,course/kernels.cu) $(call cuda-objects,course/kernels.cu)
CPU_CASES := $(call cpu-objects,course/capstone.cu)
CUDA_CASES := $(call cuda-objects,course/capstone.cu)
$(KERNELS_OBJECTS): build/translated/kernels_cpu.cuh
$(CPU_CASES) $(CUDA_CASES): build/translated/cases_cpu.cuh
$(KERNELS_OBJECTS) $(CPU_CASES) $(CUDA_CASES): PART_FLAGS += -Ibuild/translated

# The cases have the loops of the float64 reference.
$(CPU_CASES): PART_FLAGS += -ftree-vectorize
$(CUDA_CASES): PART_FLAGS += -Xcompiler=-ftree-vectorize

# g++ remarks on how a function that takes an AVX-512 vector is called, though each is inlined.
$(call cpu-objects,trainer/engines/cpu.cpp): PART_FLAGS += -Wno-psabi

# The generic kernel's interpreter is a tenth faster with a jump table, which nvcc makes only if it is asked.
build/objects/cuda/trainer/engines/persistent/generic/kernel.cu.o: PART_FLAGS += \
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
