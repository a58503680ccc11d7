# A wheel for other machines. conda-forge's compiler builds it against the headers and libraries of glibc 2.28,
# and the C++ and CUDA runtimes are linked in. It then needs only glibc and zlib, and a driver if it is to use a GPU.

WHEEL_TOOLS ?= $(abspath build/wheel-tools)
WHEEL_PACKAGES := $(if $(filter $(VENV)/%,$(TEST_PYTHON)),$(VENV)/wheel-ready)
WHEEL_ARCH = $(if $(filter file override,$(origin ARCH)),portable,$(ARCH))
MACHINE = $(shell uname -m)
CONDA_PLATFORM = linux-$(MACHINE:x86_64=64)

# As it comes, that compiler writes its own folder into every program's search path.
$(WHEEL_TOOLS)/ready:
	micromamba create --quiet --yes --prefix $(@D) --channel conda-forge \
	  gxx_$(CONDA_PLATFORM)=12 sysroot_$(CONDA_PLATFORM)=2.28 zlib patchelf
	sed -i 's|%{!static:-rpath [^}]*}||' $(@D)/lib/gcc/*/*/specs
	touch $@

$(VENV)/wheel-ready: | $(VENV)/created
	$(PIP_INSTALL) 'auditwheel>=6.1' 'build>=1' 'hatchling>=1.25'
	touch $@

# It is built from an sdist, so nothing that this machine's compiler left in build/ gets into it.
.PHONY: wheel
wheel: $(WHEEL_TOOLS)/ready $(WHEEL_PACKAGES) ## write a manylinux_2_28 wheel to build/wheel, for any GPU or none; needs micromamba
	rm -rf build/wheel build/plain-wheel
	MAKEFLAGS= ARCH='$(WHEEL_ARCH)' NVCC='$(NVCC)' CXX=$(WHEEL_TOOLS)/bin/$(MACHINE)-conda-linux-gnu-g++ \
	  CPPFLAGS=-I$(WHEEL_TOOLS)/include LDFLAGS='-L$(WHEEL_TOOLS)/lib -static-libstdc++ -static-libgcc -pthread' \
	  $(TEST_PYTHON) -m build --no-isolation --outdir build/plain-wheel
	PATH="$$PATH:$(WHEEL_TOOLS)/bin" $(TEST_PYTHON) -m auditwheel repair --plat manylinux_2_28_$(MACHINE) \
	  --wheel-dir build/wheel build/plain-wheel/*.whl
