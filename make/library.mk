# The C library, which the Python package stands on. See docs/library.md.

LIBRARY := build/libmlp_train.so
SONAME := libmlp_train.so.1
SHARED := -shared $(if $(FOR_MACOS),-install_name @rpath/$(SONAME),-Xlinker -soname=$(SONAME) -Xlinker --version-script=trainer/library/exports.map)

NOT_IN_LIBRARY := $(call objects,$(filter course/% front/%,$(COMMON_PARTS)))

$(LIBRARY): $(filter-out $(NOT_IN_LIBRARY),$(if $(NVCC),$(CUDA_OBJECTS),$(CPU_OBJECTS))) \
  $(call cpu-objects,trainer/library/library.cpp nogpu/emulator/launch.cpp) build/toolchain
	$(LINK) $(SHARED) $(filter %.o,$^) -o $@ $(LDLIBS)

# This lets Python import the package from a checkout, with python/ on its path.
python/mlp_train/libmlp_train.so: $(LIBRARY)
	cp $< $@.new && mv $@.new $@

.PHONY: library
library: $(LIBRARY) python/mlp_train/libmlp_train.so ## build build/libmlp_train.so, the C library
