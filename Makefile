# `make` builds ./mlp_train with nvcc where there is one, and else with the C++ compiler.
# `make help` lists the other targets.

include make/toolchain.mk
include make/parts.mk

HEADERS := $(shell find $(wildcard base nogpu course/audits course/run course/*.h course/*.cu front trainer) -type f)

mlp_train: $(if $(NVCC),$(CUDA_OBJECTS),$(CPU_OBJECTS)) build/toolchain
	$(LINK) $(filter %.o,$^) -o $@ $(LDLIBS)

# The same program from the C++ compiler, beside the one above.
build/mlp_train_cpu: $(CPU_OBJECTS)
	$(LINK_CPU) $^ -o $@ $(LDLIBS)

include make/check.mk $(wildcard make/test.mk)
include $(filter-out make/toolchain.mk make/parts.mk make/check.mk make/test.mk,$(wildcard make/*.mk))

.PHONY: clean help
clean: ## remove what make built
	rm -rf build mlp_train python/mlp_train/libmlp_train.so

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1:/p' $(MAKEFILE_LIST) | sort | awk -F: '{ printf "%-16s %s\n", $$1, $$2 }'
