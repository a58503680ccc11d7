# Chooses the compiler. COMPILE builds with CUDA if it can; COMPILE_CPU never does.
#   make NVCC=        the C++ compiler, even where nvcc exists
#   make ARCH=portable  machine code for every card from the T4 to the H200
#   make ARCH=sm_75   this GPU architecture, or a list of them; compute_75 is PTX alone
# docs/building.md has the rest.

.DEFAULT_GOAL := mlp_train
.DELETE_ON_ERROR:
MAKEFLAGS += --no-builtin-rules

CUDA_HOME ?= /usr/local/cuda
ifeq ($(origin NVCC),undefined)
NVCC := $(or $(shell command -v nvcc),$(shell command -v '$(CUDA_HOME)/bin/nvcc'))
endif
ifeq ($(origin CXX),default)
CXX := $(firstword $(foreach name,g++ clang++ c++,$(if $(shell command -v $(name)),$(name))) g++)
endif
OPTIMIZE ?= -O3
FOR_MACOS := $(findstring -macos,$(subst -apple,-macos,$(shell $(CXX) -dumpmachine 2>/dev/null)))
LDLIBS := -lz $(if $(FOR_MACOS),-liconv,-ldl)
WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)

# NVCC is a path, which may hold a space, or else a command with arguments.
RUN_NVCC := $(if $(word 2,$(NVCC)),$(shell [ -x '$(NVCC)' ] && echo '"$(NVCC)"' || echo '$(NVCC)'),$(NVCC))

# Asking nvcc takes time and can fail, so each question waits until a target needs it, and is put once.
once = $(eval $1 := $$($2))$($1)

# Code for sm_80 also runs on sm_86 and sm_89, and the driver compiles the last architecture's PTX for any newer
# card. With no GPU to ask, the build has the oldest card's PTX alone, which is quick to make and runs on all.
PORTABLE := sm_75 sm_80 sm_90
KNOWN = $(call once,KNOWN,ask-known)
RELEASE_OF_NVCC = $(shell $(RUN_NVCC) --version 2>/dev/null | sed -n 's/.*release \([0-9.]*\).*/\1/p')
ask-known = $(if $(filter 8.% 9.% 10.% 11.%,$(RELEASE_OF_NVCC)),$(error $(NVCC) is CUDA $(RELEASE_OF_NVCC), and \
  mlp_train needs 12.0 or later. Point NVCC at a newer one, or build without CUDA: make NVCC=))$(or \
  $(shell $(RUN_NVCC) --list-gpu-code 2>/dev/null),$(error $(NVCC) does not run as nvcc. `make NVCC=` builds without CUDA))
TOO_OLD := sm_3% sm_5% sm_6% sm_70 sm_72
CARDS = $(call once,CARDS,ask-cards)
ask-cards = $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null \
  | sed -n 's/^ *\([0-9][0-9]*\)\.\([0-9]\) *$$/sm_\1\2/p' | sort -u -t_ -k2,2n)
OLD_CARDS = $(filter $(TOO_OLD),$(CARDS))
PRESENT = $(filter-out $(TOO_OLD),$(CARDS))
UNKNOWN = $(filter-out $(KNOWN),$(PRESENT))
# Other tools export an ARCH of their own, such as x86_64.
ifeq ($(origin ARCH)$(filter sm_% compute_% portable,$(ARCH)),environment)
ARCH = $(call once,ARCH,choose-arch)
unexport ARCH
endif
ARCH ?= $(call once,ARCH,choose-arch)
choose-arch = $(if $(UNKNOWN),portable,$(or $(PRESENT:sm_90=sm_90a),compute_75))
ARCH_NOTE = $(if $(filter file override,$(origin ARCH)),$(or \
  $(if $(OLD_CARDS),a card here is $(OLD_CARDS); mlp_train needs sm_75 or later and else uses the CPU),\
  $(if $(UNKNOWN),this nvcc cannot compile for $(UNKNOWN)),$(if $(PRESENT),,no GPU was found)))

comma := ,
ARCHES = $(patsubst portable,$(PORTABLE),$(subst $(comma), ,$(ARCH)))
gencode = $(if $(filter $(TOO_OLD),$(subst compute_,sm_,$1)),$(error ARCH=$1 is too old: mlp_train needs sm_75 or \
  later. `make NVCC=` builds for the CPU))$(if $(filter sm_% compute_%,$1),-gencode=arch=$(subst sm_,compute_,$1)$(comma)code=$1,\
  $(error ARCH takes names such as sm_86, not $1; leave it out to build for this machine's GPU))
# sm_90a has the instructions of the fastest float16 kernels. No later card does, so the PTX is that of sm_90.
PTX = $(patsubst sm_%,compute_%,$(filter-out %a,$(filter sm_%,$(lastword $(ARCHES)))))
GENCODES = $(foreach arch,$(ARCHES:sm_90=sm_90a) $(PTX),$(call gencode,$(arch)))

# nvcc refuses a host compiler that is newer than itself, so take the first that it accepts.
HOST_CXX = $(call once,HOST_CXX,ask-host)
ask-host = $(or $(if $(KNOWN),),$(shell for cxx in $(lastword $(CXX)) $(addprefix g++-,15 14 13 12 11 10 9) clang++; do \
  command -v $$cxx >/dev/null && $(RUN_NVCC) -ccbin $$cxx -E -x cu /dev/null >/dev/null 2>&1 && echo $$cxx && break; done),\
  $(error $(NVCC) accepts no C++ compiler here: $(shell $(RUN_NVCC) -ccbin $(lastword $(CXX)) -E -x cu /dev/null 2>&1 >/dev/null \
  | grep -m1 -i -e error -e fatal). Install an older one, such as g++-12, or build without CUDA: make NVCC=))

# The same objects serve the program and the shared library.
SHAREABLE := -fPIC -fvisibility=hidden

# nvcc would cut a flag for the host compiler at its commas.
for-host = $(addprefix -Xcompiler=,$(subst $(comma),\\$(comma),$1))
CXX_COMMAND = $(CXX) -std=c++17 -I. $(WARNINGS) -pthread $(SHAREABLE) $(CPPFLAGS) $(CXXFLAGS)
NVCC_COMMAND = $(RUN_NVCC) -ccbin $(HOST_CXX) -std=c++17 -I. -lineinfo $(GENCODES) $(if $(word 2,$(ARCHES)),--threads 0) \
  $(call for-host,$(WARNINGS) $(SHAREABLE) $(CPPFLAGS)) $(if $(WERROR),-Werror all-warnings) $(NVCCFLAGS)

# These compile and link a whole program from one file.
COMPILE_CPU = $(CXX_COMMAND) -Wno-unknown-pragmas $(OPTIMIZE) $(LDFLAGS) -x c++
LINK_CPU = $(CXX) -pthread $(CXXFLAGS) $(LDFLAGS)
ifeq ($(NVCC),)
COMPILE = $(COMPILE_CPU)
COMPILE_AND_LINK = $(COMPILE)
LINK = $(LINK_CPU)
else
COMPILE = $(NVCC_COMMAND) $(OPTIMIZE)
COMPILE_AND_LINK = $(COMPILE) $(call for-host,$(LDFLAGS))
LINK = $(RUN_NVCC) -ccbin $(HOST_CXX) --no-device-link -Wno-deprecated-gpu-targets $(NVCCFLAGS) $(call for-host,$(LDFLAGS))
COMPILE_NOTE = $(if $(ARCH_NOTE),$(strip $(ARCH_NOTE)): building for $(ARCHES) and newer cards (make ARCH=sm_NN picks one))
endif

# Each of these holds a command line, so that changing it rebuilds.
remember = mkdir -p $(@D); echo '$1' | cmp -s - $@ || { echo '$1' > $@; $(if $2,echo '$2' >&2;) }
build/toolchain: FORCE
	@$(call remember,$(COMPILE),$(COMPILE_NOTE))
build/objects/cpu/command: FORCE
	@$(call remember,$(COMPILE_CPU))

.PHONY: FORCE
