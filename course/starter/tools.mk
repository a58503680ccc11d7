# Compiles a starter's tools, in the folder where its make has unpacked them. A lab has just nogpu there.

override PART_LISTS := $(wildcard course/parts.h)
include make/toolchain.mk make/parts.mk $(wildcard make/check.mk make/analyze.mk)

# A kernel that is still to be written uses none of its parameters. Its own headers lie beside the learner's file.
WARNINGS += -Wno-unused-parameter
override CPPFLAGS += -iquote../..

.PHONY: emulator harnesses
emulator: $(NOGPU) $(NOGPU_HOME)/emulator.a
harnesses: $(NOGPU) $(patsubst %,build/harness/%.o,cpu analysis $(if $(NVCC),cuda))
