NVCC ?= $(shell nvidia-smi -L > /dev/null 2>&1 && PATH="$$PATH:/usr/local/cuda/bin" command -v nvcc)
NOGPU = $(TOOLS)/build/bin/nogpu
HOST_CXX = $(if $(filter default,$(origin CXX)),,-ccbin '$(lastword $(CXX))')
comma = ,

# Writes the file beside its program, with the sections of KERNELS=folder in place of its own.
SPLICE = mkdir -p $(@D) && PART=lab KERNELS="$(KERNELS)" LC_ALL=C awk -f $(TOOLS)/course/splice.awk $(LAB).cu > $@.cu
SOURCE = -I. $@.cu -o $@ $(FLAGS)
EACH_CASE = for number in $(subst $(comma), ,$(CASE)); do $< $(ARGUMENTS) || exit; done

build/cases/$(LAB): $(TOOLS)/unpacked FORCE
	@$(SPLICE)
	@$(if $(NVCC),$(NVCC) -std=c++17 -O3 -arch=native,$(IN_TOOLS) NVCC= emulator && $(NOGPU) build $(HOST_CXX)) $(SOURCE)

build/check/$(LAB): $(TOOLS)/unpacked FORCE
	@export AUDITS=$(wildcard audits.cuh) && $(SPLICE)
	@$(IN_TOOLS) NVCC= emulator && $(NOGPU) build --check $(HOST_CXX) $(SOURCE)

build/analyze/$(LAB): tools FORCE
	@$(SPLICE)
	@$(NOGPU) build --analyze $(HOST_CXX) $(SOURCE)

tools: nogpu

cases: build/cases/$(LAB) ## run the cases, on the GPU if there is one; CASE=1,2 picks some
	@$(EACH_CASE)

check: build/check/$(LAB) ## the same with no GPU and every check on, as the autograder runs them
	@$(WARN_OF_EDITS)
	@$(EACH_CASE)

analyze: build/analyze/$(LAB) ## estimate the time on a GPU, with none (CARD=T4 JSON=file SVG=file)
	@number=$(SPEED_CASE); NOGPU_CARD='$(CARD)' NOGPU_JSON='$(JSON)' NOGPU_SVG='$(SVG)' $< $(ARGUMENTS)

.PHONY: time
time: build/cases/$(LAB) ## measure the time on a GPU
	@$(if $(NVCC),,echo 'This needs a GPU and nvcc. `make analyze` needs neither.' >&2; exit 1;) \
	  number=$(SPEED_CASE); $< $(ARGUMENTS) --time
