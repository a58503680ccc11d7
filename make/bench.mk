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
