# Tests of the cases themselves, and the sanitizers.

.PHONY: test-mutants
test-mutants: ## plant mistakes in the kernels and require the cases to catch them, and to pass right ones
	python3 tests/mutants/run.py $(MUTANTS)

COMPUTE_SANITIZER ?= $(firstword $(shell command -v compute-sanitizer) $(CUDA_HOME)/bin/compute-sanitizer)
# These cases launch every kernel, in every layout and at every kind of edge.
SANITIZED_CASES := ./mlp_train --device gpu --case 1,2,3,4,5 --timeout 600
HOST_SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

build/sanitized/mlp_train: OPTIMIZE := -O1
build/sanitized/mlp_train: build/mlp_train_single.cu
	@mkdir -p $(@D)
	$(COMPILE_CPU) -g1 $(HOST_SANITIZERS) $< -o $@ $(LDLIBS)

.PHONY: sanitize sanitize-gpu sanitize-host
sanitize: sanitize-gpu sanitize-host ## run sanitize-gpu and sanitize-host

# The kernels run in a worker process, whose exit code the tool does not see. So its summary is read.
sanitize-gpu: mlp_train ## run compute-sanitizer's memcheck and racecheck on the capstone's kernels
	@command -v $(COMPUTE_SANITIZER) > /dev/null \
	  || { echo 'compute-sanitizer was not found: it comes with CUDA; or set COMPUTE_SANITIZER' >&2; exit 1; }
	@for tool in memcheck racecheck; do \
	  $(COMPUTE_SANITIZER) --tool $$tool --target-processes all --error-exitcode 1 $(SANITIZED_CASES) > build/$$tool.log 2>&1 \
	    && grep -E 'SUMMARY: 0 (errors|hazards)' build/$$tool.log || { cat build/$$tool.log; exit 1; }; \
	done

# A finding in the worker as it leaves fails no case, so any report counts.
sanitize-host: build/sanitized/mlp_train ## run the cases and a short training run under ASan and UBSan
	@{ $< --device cpu --timeout 3000 $(CASE_OPTIONS) \
	  && $< train --device cpu --epochs 1 --hidden 16 --out $(<D)/model.safetensors \
	  && $< eval --device cpu --model $(<D)/model.safetensors; } 2> $(<D)/log \
	  && ! grep -qE 'Sanitizer|runtime error' $(<D)/log || { cat $(<D)/log; exit 1; }
