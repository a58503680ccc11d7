# Installing, and the release tarball. The program finds its data in ../share/mlp_train from its own place.

PREFIX ?= /usr/local
VERSION = $(shell sed -n 's/.*kVersion = "\(.*\)";/\1/p' trainer/api/version.h)

INSTALL_ROOT = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))
DATA_FOLDER = $(INSTALL_ROOT)/share/mlp_train/data
DOC_FOLDER = $(INSTALL_ROOT)/share/doc/mlp_train
MAN_PAGE = $(INSTALL_ROOT)/share/man/man1/mlp_train.1
DATA_FILES := $(wildcard data/*.gz) data/SOURCE.md
NOGPU_FILES = emulator.a analysis.o $(shell find nogpu base -type f ! -name '*.c*' ! -name '*.mk' | grep -v -e /tool/ -e /translator/ -e /analysis/)
DOC_FILES := $(wildcard README.md CHANGELOG.md LICENSE docs/*.*)

# It installs what `make` last built, whatever the flags were: under sudo, neither they nor nvcc may be there.
unless-current = { [ -e $1 ] && [ -z "$$(find mlp_train.cu base front nogpu course trainer include -type f -newer $1)" ] || $(MAKE) --no-print-directory $(or $2,$1); }
.PHONY: install install-nogpu install-library uninstall dist
install: ## install the program, its data, its manual, nogpu and the C library (PREFIX=/usr/local, DESTDIR=)
	@$(call unless-current,mlp_train)
	umask 022 && mkdir -p '$(INSTALL_ROOT)/bin' '$(INSTALL_ROOT)/share/man/man1' '$(DATA_FOLDER)' '$(DOC_FOLDER)/docs'
	install -m 755 mlp_train '$(INSTALL_ROOT)/bin'
	install -m 644 $(DATA_FILES) '$(DATA_FOLDER)'
	for file in $(DOC_FILES); do install -m 644 $$file '$(DOC_FOLDER)'/$$file || exit; done
	./mlp_train --man > '$(MAN_PAGE)'
	chmod 644 '$(MAN_PAGE)'
	@$(call unless-current,$(NOGPU_HOME)/analysis.o,nogpu-tool) && $(MAKE) --no-print-directory install-nogpu \
	  || echo 'The program is installed, but nogpu could not be built: run `make nogpu-tool` first' >&2
	@$(call unless-current,$(LIBRARY)) && $(MAKE) --no-print-directory install-library \
	  || echo 'The program is installed, but the C library could not be built: run `make library` first' >&2

install-nogpu:
	umask 022 && mkdir -p '$(INSTALL_ROOT)/bin' $(foreach folder,$(sort $(dir $(NOGPU_FILES))),'$(INSTALL_ROOT)/lib/nogpu/$(folder)')
	install -m 755 $(NOGPU) '$(INSTALL_ROOT)/bin'
	@for file in $(NOGPU_FILES); do install -m 644 $(NOGPU_HOME)/$$file '$(INSTALL_ROOT)/lib/nogpu'/$$file || exit; done

install-library:
	umask 022 && mkdir -p '$(INSTALL_ROOT)/include' '$(INSTALL_ROOT)/lib/pkgconfig'
	install -m 644 include/mlp_train.h '$(INSTALL_ROOT)/include'
	install -m 755 $(LIBRARY) '$(INSTALL_ROOT)/lib/$(SONAME)'
	ln -sf $(SONAME) '$(INSTALL_ROOT)/lib/libmlp_train.so'
	umask 022 && printf '%s\n' 'prefix=$${pcfiledir}/../..' 'Name: mlp_train' 'Version: $(VERSION)' \
	  'Description: Trains small neural networks' 'Cflags: -I$${prefix}/include' 'Libs: -L$${prefix}/lib -lmlp_train' \
	  > '$(INSTALL_ROOT)/lib/pkgconfig/mlp_train.pc'

uninstall: ## remove what install wrote, and nothing else
	rm -f '$(INSTALL_ROOT)/bin/mlp_train' '$(INSTALL_ROOT)/bin/nogpu' '$(MAN_PAGE)'
	@for file in $(NOGPU_FILES); do rm -f '$(INSTALL_ROOT)/lib/nogpu'/$$file; done
	find '$(INSTALL_ROOT)/lib/nogpu' -type d -empty -delete 2>/dev/null || true
	for file in include/mlp_train.h lib/$(SONAME) lib/libmlp_train.so lib/pkgconfig/mlp_train.pc; do rm -f '$(INSTALL_ROOT)'/$$file; done
	for file in $(notdir $(DATA_FILES)); do rm -f '$(DATA_FOLDER)'/$$file; done
	for file in $(DOC_FILES); do rm -f '$(DOC_FOLDER)'/$$file; done
	rmdir '$(DATA_FOLDER)' '$(INSTALL_ROOT)/share/mlp_train' '$(DOC_FOLDER)/docs' '$(DOC_FOLDER)' 2>/dev/null || true

RELEASE = mlp_train-$(VERSION)
RELEASED := $(wildcard .ci .clang-format .clang-tidy .github .gitignore LICENSE Makefile *.md *.py *.toml mlp_train.cu \
  base bench course data docs examples front include make nogpu python tests tools trainer)

dist: build/mlp_train_single.cu ## write build/mlp_train-VERSION.tar.gz: the source and the single file
	rm -rf build/$(RELEASE)
	mkdir build/$(RELEASE)
	cp -R $(RELEASED) $< build/$(RELEASE)
	tar -C build --exclude=__pycache__ --exclude='*.so' --owner=0 --group=0 --numeric-owner -czf build/$(RELEASE).tar.gz $(RELEASE)
	rm -rf build/$(RELEASE)
