# What one fused step would do on a GPU, found without one. See docs/analysis.md.

build/harness/analysis.o: $(call cpu-objects,course/analyze.cpp $(CPU_HARNESS))
$(call cpu-objects,course/analyze.cpp): WARM_LEVEL = -O2
$(call cpu-objects,course/analyze.cpp): PART_FLAGS += -ftls-model=initial-exec

$(LINKED)/analyze/mlp_train: build/harness/analysis.o $(NOGPU) FORCE
	$(call build-kernels,--analyze)

.PHONY: analyze
analyze: $(LINKED)/analyze/mlp_train ## profile a fused step with no GPU (KERNELS=folder CARD=T4 JSON=file SVG=file)
	@$< --data data $(if $(CARD),--card '$(CARD)') $(if $(JSON),--json '$(JSON)') $(if $(SVG),--svg '$(SVG)') \
	  $(if $(TENSOR_CORES),--tensor-cores)
