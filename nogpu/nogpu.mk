# The nogpu command, laid out under build/ as it is installed: bin/nogpu, and in lib/nogpu the headers and the
# emulator that it builds programs with. It follows make/toolchain.mk and make/parts.mk.

NOGPU := build/bin/nogpu
NOGPU_HOME := build/lib/nogpu

# The command runs during the build, so a cross compiler will not do for it. It has no inner loop to optimise.
NOGPU_CXX ?= $(CXX)
$(NOGPU): $(wildcard nogpu/tool/* nogpu/translator/*) base/affixes.h base/error.h base/executable.h
	@mkdir -p $(@D) $(NOGPU_HOME)
	@for folder in base nogpu; do ln -sfn ../../../$$folder $(NOGPU_HOME)/$$folder; done
	$(NOGPU_CXX) -std=c++17 -I. $(WARNINGS) $(if $(filter file,$(origin NOGPU_CXX)),$(LDFLAGS)) nogpu/tool/main.cpp -o $@

EMULATOR_OBJECTS := $(call cpu-objects,$(filter-out nogpu/analysis/% nogpu/tool/%,$(wildcard nogpu/*/*.cpp)))
$(NOGPU_HOME)/emulator.a: $(EMULATOR_OBJECTS)
	@mkdir -p $(@D) && rm -f $@
	@$(AR) rcs $@ $^

$(call cpu-objects,nogpu/analysis/program.cpp nogpu/runtime/kernels.cpp): WARM_LEVEL = -O2
$(call cpu-objects,nogpu/analysis/program.cpp): PART_FLAGS += -ftls-model=initial-exec
$(NOGPU_HOME)/analysis.o: $(call cpu-objects,nogpu/analysis/program.cpp)
	@mkdir -p $(@D)
	@cp $< $@

.PHONY: nogpu-tool
nogpu-tool: $(NOGPU) $(NOGPU_HOME)/emulator.a $(NOGPU_HOME)/analysis.o ## build build/bin/nogpu, which runs, checks and profiles any CUDA program
