# What one fused step would do on a GPU, found without one. See docs/analysis.md.

# The analysis runs a warp's lanes together by the addresses of their code, so that code must stay in the order of
# the source, with no part of it copied or shared.
IN_SOURCE_ORDER := $(addprefix -fno-,reorder-blocks reorder-blocks-and-partition thread-jumps crossjumping \
  tree-tail-merge tree-ch tree-loop-optimize tree-vectorize tree-sink optimize-sibling-calls)

build/harness/analysis.o: $(call cpu-objects,course/analyze.cpp $(CPU_HARNESS))
$(call cpu-objects,course/analyze.cpp): WARM_LEVEL = -O2

$(LINKED)/analyze/mlp_train: build/harness/analysis.o FORCE
	@$(if $(ROOMY),,$(error make analyze needs GNU's compiler, on Linux: add CXX=g++))$(TRANSLATE)
	@$(COMPILE_KERNELS) $(REPORT_ACCESSES) -fsanitize-coverage=trace-pc $(IN_SOURCE_ORDER) $(KERNEL_UNIT) \
	  -o $(@D)/kernels.o || $(EXPLAIN_KERNELS)
	@$(LINK_CPU) $< $(@D)/kernels.o -o $@ $(LDLIBS)

.PHONY: analyze
analyze: $(LINKED)/analyze/mlp_train ## profile a fused step with no GPU (KERNELS=folder CARD=T4 JSON=file SVG=file)
	@$< --data data $(if $(CARD),--card '$(CARD)') $(if $(JSON),--json '$(JSON)') $(if $(SVG),--svg '$(SVG)') \
	  $(if $(TENSOR_CORES),--tensor-cores)
