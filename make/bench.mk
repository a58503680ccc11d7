# Benchmarks.

build/bandwidth: bench/bandwidth.cu $(HEADERS) build/toolchain
	$(COMPILE) $< -o $@ $(LDLIBS)

.PHONY: bench-bandwidth
bench-bandwidth: build/bandwidth ## time the tensor operation against a plain copy
	build/bandwidth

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
