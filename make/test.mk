# The tests: pytest, over the program and a few drivers. Their packages go into build/venv.

VENV ?= build/venv
TEST_PYTHON ?= $(VENV)/bin/python
PYTEST = $(TEST_PYTHON) -m pytest $(PYTEST_FLAGS)

# TEST_PYTHON=python3 uses the packages that are already installed.
TEST_PACKAGES := $(if $(filter $(VENV)/%,$(TEST_PYTHON)),$(VENV)/ready)

$(VENV)/ready: tests/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --no-compile -r $<
	touch $@

build/drivers/%: tests/drivers/%.cu $(HEADERS) $(wildcard tests/drivers/*.h) build/toolchain
	@mkdir -p $(@D)
	$(COMPILE) $< -o $@ $(LDLIBS)

build/drivers/%: tests/drivers/%.cpp $(HEADERS) $(wildcard tests/drivers/*.h)
	@mkdir -p $(@D)
	$(COMPILE_CPU) $< -o $@ $(LDLIBS)

.PHONY: test test-gpu
test: mlp_train $(TEST_PACKAGES) ## run the tests that need no GPU
	$(PYTEST) -n auto --dist loadfile -m "not gpu"

test-gpu: mlp_train $(TEST_PACKAGES) ## run the tests that need a GPU
	$(PYTEST) -m gpu
