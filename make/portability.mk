# Every supported compiler and architecture, as far as no GPU is needed: see tests/toolchains.py.

# The test gives each name its own flags.
build/toolchains/%: mlp_train.cu $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) $< -o $@ $(LDLIBS)

.PHONY: test-toolchains
test-toolchains: mlp_train $(TEST_PACKAGES) ## build with CUDA 12 and 13, g++, clang and for aarch64, and compare
	$(PYTEST) -n auto -v --durations=0 tests/toolchains.py
