# libFuzzer over each parser, under ASan and UBSan. `make fuzz-csv FUZZ_SECONDS=600` runs one for longer.
# What they learn, and any input that fails, stays in build/fuzz.

FUZZ_CXX ?= clang++
FUZZ_SECONDS ?= 120
FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/*.cpp)))

$(FUZZ_TARGETS:%=build/fuzz/%): build/fuzz/%: tests/fuzz/%.cpp tests/fuzz/fuzz.h $(HEADERS)
	@mkdir -p $(@D)
	$(FUZZ_CXX) -std=c++17 -I. -O1 -gline-tables-only $(WARNINGS) -pthread -D_GLIBCXX_ASSERTIONS \
	  -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all $< trainer/data/cell_loops.cpp -o $@ $(LDLIBS)

.PHONY: fuzz $(FUZZ_TARGETS:%=fuzz-%)
fuzz: $(FUZZ_TARGETS:%=fuzz-%) ## fuzz each parser for two minutes (needs clang)

$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: build/fuzz/%
	python3 tests/fuzz/seeds.py $* $<-corpus
	$< $<-corpus -max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=512 -verbosity=0 -print_funcs=0 \
	  -print_final_stats=1 -artifact_prefix=$<-
