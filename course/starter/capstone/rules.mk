# The audits' make finds the file and its data through links, and builds the programs under build/.
FOLDER = $(if $(KERNELS),$(if $(filter /%,$(firstword $(KERNELS))),,$(CURDIR)/)$(KERNELS))
AUDITED = $(IN_TOOLS) LINKED=.. KERNELS="$(FOLDER)"
SEEDED = --seed $(SEED) $(if $(TENSOR_CORES),--tensor-cores)
CASE_OPTIONS = $(SEEDED) $(if $(CASE),--case $(CASE)) $(if $(CORNERS),,--no-corners) $(CASE_FLAGS)

$(TOOLS)/linked: $(TOOLS)/unpacked
	@ln -sf ../../$(LAB).cu ../../data $(@D) && touch $@

build/cases/$(LAB) build/check/$(LAB) build/analyze/$(LAB) build/capstone.cu: $(TOOLS)/linked FORCE
	@$(AUDITED) $(@:build/%=../%)

tools: $(TOOLS)/linked
	@$(AUDITED) harnesses

cases: build/cases/$(LAB) ## run the cases, on the GPU if there is one; CASE=1,2 picks some
	@$< $(CASE_OPTIONS)

check: build/check/$(LAB) ## the same with no GPU and every check on, as the autograder runs them
	@$(WARN_OF_EDITS)
	@$< $(CASE_OPTIONS)

analyze: build/analyze/$(LAB) ## estimate a step's time on a GPU, with none (CARD=T4 JSON=file SVG=file)
	@$< $(SEEDED) $(if $(CARD),--card '$(CARD)') $(if $(JSON),--json '$(JSON)') $(if $(SVG),--svg '$(SVG)')

.PHONY: capstone profile
capstone: build/capstone.cu ## write build/capstone.cu, the file with the kernels of KERNELS=folder

profile: $(LAB) ## write mlp.nsys-rep, a timeline of one epoch on a GPU (ENGINE=NAME)
	@$(MAKE) --no-print-directory -f $(TOOLS)/make/profile.mk profile
