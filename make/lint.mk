# Format and lint checks. `make lint FILES="src/a/b.h tests/c.py"` checks just those; -j spreads the work.

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
LINT_PACKAGES := $(if $(filter $(VENV)/%,$(TEST_PYTHON)),$(VENV)/lint-ready)

LINTED := $(or $(FILES),mlp_train.cu $(wildcard *.py) $(shell find $(wildcard base front nogpu trainer src include python examples tests bench course tools) -type f))
CXX_FILES := $(filter %.h %.c %.cuh %.cu %.cpp %/cuda/pipeline %/cuda/barrier,$(LINTED))
PYTHON_FILES := $(filter %.py,$(LINTED))
TYPED_FILES := $(filter-out tests/%,$(PYTHON_FILES))

# A header is checked through each program that includes it. clang cannot parse every CUDA version, so
# all is read as C++, which holds the kernels in their emulated form.
# mlp_train.cu brings in the parts that need no CUDA. Those that call its runtime cannot be read as C++.
TIDIED := $(filter-out base/device/%.cu src/capstone.cu %/translated.cu bench/kernel_times.cu,$(filter %.cu %.cpp $(if $(FILES),%.h),$(CXX_FILES)))
ifeq ($(FILES),)
TIDIED := $(filter-out $(CASE_PARTS) $(COMMAND_PARTS) $(NO_CUDA_PARTS) trainer/engines/common/%,$(TIDIED))
endif
CUDNN_HEADER := $(firstword $(wildcard $(addsuffix /cudnn.h,$(CUDA_HOME)/include /usr/local/include /usr/include)))
ifeq ($(CUDNN_HEADER),)
TIDIED := $(filter-out %/cudnn_softmax.cpp,$(TIDIED))
endif
TIDY_TARGETS := $(addprefix tidy/,$(TIDIED))

$(VENV)/lint-ready: tools/requirements.txt | $(VENV)/created
	$(PIP_INSTALL) -r $<
	touch $@

.PHONY: lint lint-format lint-tidy lint-ruff lint-mypy $(TIDY_TARGETS)
lint: lint-format lint-ruff lint-mypy lint-tidy ## run clang-format, clang-tidy, ruff and mypy

lint-format:
	@$(if $(CXX_FILES),$(CLANG_FORMAT) --dry-run --Werror $(CXX_FILES))

lint-tidy: $(TIDY_TARGETS) tidy/src/training/translated.cu
$(TIDY_TARGETS): tidy/%:
	$(CLANG_TIDY) --quiet $* -- -x c++ -std=c++17 -I. -w -isystem $(CUDA_HOME)/include

# The kernel sets in ordinary CUDA are checked as they are compiled: translated.
KERNEL_SETS := $(if $(FILES),,$(wildcard course/ladder/*/) $(addprefix tests/mutants/right/,ordinary/ tensor_cores/))
.PHONY: tidy/src/training/translated.cu
tidy/src/training/translated.cu:
	for set in $(KERNEL_SETS); do $(call translate,$$set,build/tidied) && $(CLANG_TIDY) --quiet $(@:tidy/%=%) -- \
	  -x c++ -std=c++17 -I. -w $(NO_CUDA_INCLUDES) $(call translated,build/tidied) || exit; done

lint-ruff: $(LINT_PACKAGES)
	@$(if $(PYTHON_FILES),$(TEST_PYTHON) -m ruff check --quiet $(PYTHON_FILES))
	@$(if $(PYTHON_FILES),$(TEST_PYTHON) -m ruff format --check --quiet $(PYTHON_FILES))

lint-mypy: $(LINT_PACKAGES)
	@$(if $(TYPED_FILES),$(TEST_PYTHON) -m mypy --no-error-summary $(TYPED_FILES))

.PHONY: lint-packages list-tidied
lint-packages: $(LINT_PACKAGES)
list-tidied:
	@echo $(TIDIED) src/training/translated.cu
