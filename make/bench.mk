# Benchmarks.

build/bandwidth: bench/bandwidth.cu $(HEADERS) build/toolchain
	$(COMPILE) $< -o $@ $(LDLIBS)

.PHONY: bench-bandwidth
bench-bandwidth: build/bandwidth ## time the tensor operation against a plain copy
	build/bandwidth
