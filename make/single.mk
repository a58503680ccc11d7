# The whole program as one file, which releases ship, and the capstone alone as another.

build/mlp_train_single.cu: mlp_train.cu $(HEADERS) tools/single_file.py LICENSE
	@mkdir -p build
	python3 tools/single_file.py $< $(@F) > $@

build/capstone.cu: $(HEADERS) tools/single_file.py LICENSE
	@mkdir -p build
	python3 tools/single_file.py src/capstone.cu $(@F) -D__CUDACC__ -UMLP_EMULATED -U__APPLE__ > $@

.PHONY: single capstone
single: build/mlp_train_single.cu ## write the program as one self-contained file
capstone: build/capstone.cu ## write build/capstone.cu: the kernels and their cases alone, for a GPU
