# The tools are unpacked and compiled once, in a folder of their own. Their make runs there.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
IN_TOOLS = $(MAKE) --silent --no-print-directory -j$(JOBS) -C $(TOOLS) -f course/starter/tools.mk
WARN_OF_EDITS = [ ! -f .handed-out ] || awk -f $(TOOLS)/course/outside.awk .handed-out $(LAB).cu >&2

.PHONY: $(LAB) cases check analyze nogpu tools tools-folder clean help FORCE
.NOTPARALLEL:

$(LAB): build/cases/$(LAB)
	@rm -f $@ && cp $< $@

$(TOOLS)/unpacked:
	@echo 'Compiling nogpu, which only the first time needs.' >&2
	@mkdir -p $(@D) && for archive in $(ARCHIVES); do tar -xzf $$archive -C $(@D) || exit; done
	@touch $@

nogpu: $(TOOLS)/unpacked ## build ./nogpu, for CUDA programs of your own
	@$(IN_TOOLS) NVCC= nogpu-tool && ln -sf $(TOOLS)/build/bin/nogpu $@

tools-folder:
	@echo $(TOOLS)

clean: ## remove what make built
	rm -rf build nogpu $(LAB)

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1:/p' Makefile | sort | awk -F: '{ printf "%-10s %s\n", $$1, $$2 }'
