# The tests: pytest, over the program and a few drivers. Their packages go into build/venv.

VENV ?= build/venv
TEST_PYTHON ?= $(VENV)/bin/python
PYTEST = $(TEST_PYTHON) -m pytest

# TEST_PYTHON=python3 uses the packages that are already installed.
TEST_PACKAGES := $(if $(filter $(VENV)/%,$(TEST_PYTHON)),$(VENV)/ready)
PEER_PACKAGES := $(if $(TEST_PACKAGES),$(VENV)/peers-ready)

# Debian's python3 cannot put pip in an environment without python3-venv; its own pip then serves.
PIP_INSTALL = $$($(VENV)/bin/python -m pip --version >/dev/null 2>&1 && echo $(VENV)/bin/python -m pip \
  || echo python3 -m pip --python $(VENV)/bin/python) install --quiet --disable-pip-version-check

# Packages are compiled as they are first imported. Without that bytecode, each import takes three times as long.
unexport PYTHONDONTWRITEBYTECODE

$(VENV)/created:
	python3 -m venv $(VENV) >/dev/null || { python3 -m pip --version && python3 -m venv --without-pip $(VENV); } \
	  || { echo 'python3 has no pip: install python3-venv (Debian, Ubuntu)' >&2; exit 1; }
	touch $@

$(VENV)/ready: tests/requirements.txt | $(VENV)/created
	$(PIP_INSTALL) --no-compile -r $<
	touch $@

$(VENV)/peers-ready: tests/peers/requirements.txt $(VENV)/ready
	$(PIP_INSTALL) --no-compile -r $<
	touch $@

# A driver is compiled as a part is, and takes the parts that it needs from the program. Those for the CPU
# come from the C++ compiler, which compiles the tuned kernels for the emulator.
.PRECIOUS: build/objects/cpu/%.o build/objects/cuda/%.o
EMULATED_ENGINES := $(call cpu-objects,$(filter trainer/engines/%,$(CUDA_PARTS)))
$(filter %.cu.o,$(EMULATED_ENGINES)): WARM_LEVEL = -O2
$(EMULATED_ENGINES) $(call cpu-objects,tests/drivers/ops.cu): PART_FLAGS += -Wno-unknown-pragmas
build/drivers/reference: $(call cpu-objects,tests/reference/product.cpp)
build/gpu-drivers/reference: $(call cpu-objects,tests/reference/product.cpp)
build/drivers/engines build/drivers/persistent_losses: $(EMULATED_ENGINES)

build/drivers/%: $(call cpu-objects,tests/drivers/%.cu) build/objects/cpu.a
	@mkdir -p $(@D)
	$(LINK_CPU) $(filter %.o,$^) $(filter %.a,$^) -o $@ $(LDLIBS)

build/drivers/%: $(call cpu-objects,tests/drivers/%.cpp) build/objects/cpu.a
	@mkdir -p $(@D)
	$(LINK_CPU) $^ -o $@ $(LDLIBS)

build/gpu-drivers/%: $(call objects,tests/drivers/%.cu) build/objects/$(if $(NVCC),cuda,cpu).a build/toolchain
	@mkdir -p $(@D)
	$(LINK) $(filter %.o %.a,$^) -o $@ $(LDLIBS)

# An ordinary CUDA program, with its own main: on the emulator, or by nvcc alone.
build/emulated/%: %.cu $(NOGPU) $(NOGPU_HOME)/emulator.a
	@mkdir -p $(@D)
	$(NOGPU) build -ccbin $(lastword $(CXX)) -Xcompiler '$(WARNINGS) $(CXXFLAGS) $(LDFLAGS)' -DSHORT_RUNS $< -o $@ -lz

build/native/%: %.cu build/toolchain
	@mkdir -p $(@D)
	$(COMPILE_AND_LINK) $< -o $@ $(LDLIBS)

build/golden.cu: mlp_train.cu tests/programs/golden.cu
	sed '/^int main(.*}$$/d' $^ > $@

# The tests build each driver as they need it. Before running many, these are quicker.
DRIVERS := $(basename $(notdir $(wildcard tests/drivers/*.cu)))
QUICK_DRIVERS := $(addprefix build/drivers/,foundations load ops reference units unruly_cases) \
  build/emulated/tests/programs/emulator build/emulated/build/golden
.PHONY: drivers gpu-drivers
drivers: $(QUICK_DRIVERS) $(addprefix build/drivers/,$(DRIVERS))
gpu-drivers: $(addprefix build/gpu-drivers/,$(DRIVERS)) build/native/tests/programs/emulator build/native/mlp_train

.PHONY: test test-all test-gpu test-packages
test: mlp_train $(TEST_PACKAGES) $(if $(PYTEST_FLAGS),,$(QUICK_DRIVERS)) ## run the quick tests
	$(PYTEST) -n auto --dist loadfile -m "not gpu and not slow" --ignore tests/peers --ignore tests/python $(PYTEST_FLAGS)

test-all: mlp_train library $(PEER_PACKAGES) $(if $(PYTEST_FLAGS),,drivers) ## run every test that needs no GPU; fetches PyTorch and JAX
	$(PYTEST) -n auto --dist loadfile -m "not gpu" $(PYTEST_FLAGS)

test-gpu: mlp_train library $(PEER_PACKAGES) $(if $(PYTEST_FLAGS),,gpu-drivers) ## run the tests that need a GPU
	$(PYTEST) -m gpu $(PYTEST_FLAGS)

test-packages: $(PEER_PACKAGES)
