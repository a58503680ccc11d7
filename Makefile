# `make` builds ./mlp_train with nvcc where there is one, and else with the C++ compiler.
# `make help` lists the other targets.

include make/toolchain.mk

HEADERS := $(wildcard src/*/*.h src/*/*.cuh src/*/*/*.h src/*/*/*.cuh)

mlp_train: mlp_train.cu $(HEADERS) build/toolchain
	$(COMPILE) $< -o $@ $(LDLIBS)

# The same program from the C++ compiler, beside the one above.
build/mlp_train_cpu: mlp_train.cu $(HEADERS)
	@mkdir -p build
	$(COMPILE_CPU) $< -o $@ $(LDLIBS)

include $(wildcard make/test.mk)
include $(filter-out make/toolchain.mk make/test.mk,$(wildcard make/*.mk))

.PHONY: clean help
clean: ## remove what make built
	rm -rf build mlp_train

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1:/p' $(MAKEFILE_LIST) | sort | awk -F: '{ printf "%-16s %s\n", $$1, $$2 }'
