# The whole program as one file, which releases ship.

build/mlp_train_single.cu: mlp_train.cu $(HEADERS) tools/single_file.py LICENSE
	@mkdir -p build
	python3 tools/single_file.py $< > $@

.PHONY: single
single: build/mlp_train_single.cu ## write the program as one self-contained file
