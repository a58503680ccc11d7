# The full program as one file, which releases ship.

build/mlp_train_single.cu: $(TRANSLATED) $(HEADERS) tools/single_file.py LICENSE
	python3 tools/single_file.py front/parts.h $(@F) build/translated > $@

.PHONY: single
single: build/mlp_train_single.cu ## write the full program as one self-contained file
