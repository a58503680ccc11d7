# Chooses the compiler. COMPILE builds with CUDA if it can; COMPILE_CPU never does.
#   make NVCC=        the C++ compiler, even where nvcc exists
#   make ARCH=sm_75   this GPU architecture, or a list of them

.DEFAULT_GOAL := mlp_train
.DELETE_ON_ERROR:

NVCC ?= $(shell command -v nvcc)
OPTIMIZE ?= -O3
LDLIBS := -lz
ARCH ?= sm_90
WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)

COMPILE_CPU = $(CXX) -std=c++17 $(OPTIMIZE) $(WARNINGS) -pthread $(CXXFLAGS) -x c++
ifeq ($(NVCC),)
COMPILE = $(COMPILE_CPU)
else
COMPILE = $(NVCC) -std=c++17 $(OPTIMIZE) -lineinfo -arch=$(ARCH) $(addprefix -Xcompiler=,$(WARNINGS)) \
  $(if $(WERROR),-Werror all-warnings) $(NVCCFLAGS)
endif

# Holds the command line, so that changing it rebuilds.
build/toolchain: FORCE
	@mkdir -p build
	@echo '$(COMPILE)' | cmp -s - $@ || echo '$(COMPILE)' > $@

.PHONY: FORCE
