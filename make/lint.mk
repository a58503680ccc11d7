# Format and lint checks. `make lint FILES="base/b.h tests/c.py"` checks just those; -j spreads the work.

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
LINT_PACKAGES := $(if $(filter $(VENV)/%,$(TEST_PYTHON)),$(VENV)/lint-ready)

LINTED := $(or $(FILES),mlp_train.cu $(wildcard *.py) $(shell find $(wildcard base front nogpu trainer include python examples tests bench course tools) -type f))
CXX_FILES := $(filter %.h %.c %.cuh %.cu %.cpp %/cuda/pipeline %/cuda/barrier,$(LINTED))
PYTHON_FILES := $(filter %.py,$(LINTED))
TYPED_FILES := $(filter-out tests/%,$(PYTHON_FILES))

# A header is checked through each program that includes it. clang cannot parse every CUDA version, so
# all is read as C++, which holds the kernels in their emulated form.
# front/parts.h brings in the parts that need no CUDA. Those that call its runtime cannot be read as C++.
ORDINARY_CUDA := $(filter mlp_train.cu tests/programs/% course/labs/% bench/corpus/%,$(CXX_FILES))
TIDIED := $(filter-out base/device/%.cu bench/kernel_times.cu tests/lint/% course/checked_kernels.cu $(ORDINARY_CUDA),\
  $(filter %.cu %.cpp $(if $(FILES),%.h),$(CXX_FILES)))
ifeq ($(FILES),)
# These are checked through the parts that include them.
INCLUDED := course/audits/% course/run/% nogpu/emulator/launch.cpp nogpu/runtime/% \
  $(addprefix trainer/,cli/% device/% engines/common/% library/prediction.cpp library/training.cpp) \
  $(addprefix %/,base_rate.cpp choose.cpp engine.cpp inference_stream.cpp launchers.cu lbfgs.cpp model_file.cpp) \
  %/sm90_f32/engine.cu %/sm90_sweep/engine.cu
TIDIED := front/parts.h $(filter-out $(COMMON_PARTS) $(NO_CUDA_PARTS) $(INCLUDED),$(TIDIED))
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

TIDY = $(CLANG_TIDY) --quiet $1 -- -x c++ -std=c++17 -w -I. -isystem $(CUDA_HOME)/include

lint-tidy: $(TIDY_TARGETS)
$(TIDY_TARGETS): tidy/%: $(TRANSLATED)
	$(call TIDY,$*) -Ibuild/translated

# Ordinary CUDA is checked as it is compiled: translated. That is whole programs, and the sets of kernels.
PROGRAMS := $(if $(ORDINARY_CUDA),build/golden.cu \
  $(filter-out %/golden.cu,$(wildcard tests/programs/*.cu tests/programs/*/*.cu course/labs/*/*.cu bench/corpus/*.cu)))
KERNEL_SETS := $(if $(FILES),,$(patsubst %/,%,$(filter %/,$(wildcard course/ladder/*/ tests/mutants/right/*/))))
ORDINARY_TARGETS := $(addprefix tidy/,$(PROGRAMS) $(KERNEL_SETS))
.PHONY: $(ORDINARY_TARGETS)
lint-tidy: $(ORDINARY_TARGETS)

$(addprefix tidy/,$(PROGRAMS)): tidy/%: % $(NOGPU)
	@mkdir -p build/tidied/$*
	python3 tools/single_file.py $* $(<F) > build/tidied/$*/program.cu
	$(NOGPU) embed build/tidied/$*/program.cu build/tidied/$*/program
	$(call TIDY,tests/lint/program.cpp) -Ibuild/tidied/$*

$(addprefix tidy/,$(KERNEL_SETS)): tidy/%: $(NOGPU)
	$(call translate,kernels,$*,build/tidied/$*)
	$(call TIDY,course/kernels.cu) -Ibuild/tidied/$*

lint-ruff: $(LINT_PACKAGES)
	@$(if $(PYTHON_FILES),$(TEST_PYTHON) -m ruff check --quiet $(PYTHON_FILES))
	@$(if $(PYTHON_FILES),$(TEST_PYTHON) -m ruff format --check --quiet $(PYTHON_FILES))

lint-mypy: $(LINT_PACKAGES)
	@$(if $(TYPED_FILES),$(TEST_PYTHON) -m mypy --no-error-summary $(TYPED_FILES))

.PHONY: lint-packages list-tidied
lint-packages: $(LINT_PACKAGES)
list-tidied:
	@echo $(TIDIED) $(PROGRAMS) $(KERNEL_SETS)
