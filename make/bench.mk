# Benchmarks.

build/bandwidth: $(call objects,bench/bandwidth.cu) build/objects/$(if $(NVCC),cuda,cpu).a
	$(LINK) $^ -o $@ $(LDLIBS)

.PHONY: bench-bandwidth
bench-bandwidth: build/bandwidth ## time the tensor operation against a plain copy
	build/bandwidth

# Times the kernels that `make cases` has translated, on a stream that a graph can capture. See bench/kernel_sets.py.
KERNEL_TIMES := $(call cuda-objects,bench/kernel_times.cu base/device/runtime.cu course/cuda_runtime.cpp)
%/cases/kernel_times: $(KERNEL_TIMES) %/cases/mlp_train
	$(COMPILE) --default-stream per-thread $(KERNEL_UNIT) -o $@.o
	$(LINK) $(KERNEL_TIMES) $@.o -o $@ $(LDLIBS)

FASHION_MNIST ?= /usr/share/datasets/fashion-mnist

.PHONY: bench-csv
bench-csv: build/drivers/load ## time loading a large CSV file against pandas
	$(MAKE) --no-print-directory -s $(TEST_PACKAGES) $<
	$(TEST_PYTHON) bench/load_csv.py $< $(FASHION_MNIST)

# The peers go into the tests' environment. BENCH_PYTHON=python3 uses those that are already installed.
BENCH_PYTHON ?= $(TEST_PYTHON)
BENCH_PACKAGES := $(if $(filter $(VENV)/%,$(BENCH_PYTHON)),$(VENV)/bench-ready)
JAX_PLUGIN := import torch; print(f"jax[cuda{torch.version.cuda[:2]}]" if torch.cuda.is_available() else "jax")

$(VENV)/bench-ready: bench/requirements.txt | $(VENV)/created
	$(PIP_INSTALL) -r $<
	$(PIP_INSTALL) "$$($(VENV)/bin/python -c '$(JAX_PLUGIN)')"
	touch $@

.PHONY: bench
bench: mlp_train $(BENCH_PACKAGES) ## time ours beside PyTorch, JAX, NumPy and scikit-learn (BENCH_FLAGS=--help)
	$(BENCH_PYTHON) -m bench $(BENCH_FLAGS)

.PHONY: bench-compiled
bench-compiled: mlp_train ## check the persistent kernels' machine code, with ARCH=sm_90a; needs no GPU
	$(if $(wildcard $(BENCH_PYTHON)),$(BENCH_PYTHON),python3) bench/compiled.py ./mlp_train

.PHONY: bench-builds
bench-builds: ## time fresh builds of the last commit, or of those in COMMITS="HEAD v1.0"
	python3 bench/builds.py $(COMMITS)

$(VENV)/tables-ready: $(VENV)/ready
	$(PIP_INSTALL) 'catboost>=1.2' 'lightgbm>=4' 'onnx>=1.16' 'onnxruntime>=1.18' tqdm
	touch $@

.PHONY: bench-tables
bench-tables: mlp_train $(if $(BENCH_PACKAGES),$(VENV)/tables-ready) ## compare errors and times with CatBoost's and LightGBM's on the CSV files in TABLES=folder
	$(BENCH_PYTHON) bench/tables.py '$(or $(TABLES),$(error name a folder of tables: make bench-tables TABLES=folder))' $(BENCH_FLAGS)

.PHONY: bench-python
bench-python: library $(BENCH_PACKAGES) $(if $(BENCH_PACKAGES),$(VENV)/tables-ready) ## time the Python package beside scikit-learn, PyTorch and onnxruntime
	PYTHONPATH=python $(BENCH_PYTHON) bench/estimators.py
	PYTHONPATH=python $(BENCH_PYTHON) bench/calls.py
