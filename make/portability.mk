# Every supported compiler and architecture, as far as no GPU is needed: see tests/toolchains.py.
# PYTEST_FLAGS="-k sm_90" picks some.

# The test gives each name its own flags.
build/toolchains/%: build/mlp_train_single.cu
	@mkdir -p $(@D)
	$(COMPILE_AND_LINK) $< -o $@ $(LDLIBS)

build/toolchains/%.fatbin: build/mlp_train_single.cu
	@mkdir -p $(@D)
	$(COMPILE) -fatbin $< -o $@

# The tests run make themselves, which would warn that it cannot reach this make's jobserver.
.PHONY: test-toolchains
test-toolchains: $(TEST_PACKAGES) ## build with CUDA 12 and 13, g++, clang and for aarch64, and compare
	MAKEFLAGS= $(TEST_PYTHON) -m pytest -n auto --dist worksteal -v --durations=0 $(PYTEST_FLAGS) tests/toolchains.py
