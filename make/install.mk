# Installing, and the release tarball. The program finds its data in ../share/mlp_train from its own place.

PREFIX ?= /usr/local
VERSION = $(shell sed -n 's/.*kVersion = "\(.*\)";/\1/p' src/commands/option_table.h)

INSTALL_ROOT = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))
DATA_FOLDER = $(INSTALL_ROOT)/share/mlp_train/data
DOC_FOLDER = $(INSTALL_ROOT)/share/doc/mlp_train
MAN_PAGE = $(INSTALL_ROOT)/share/man/man1/mlp_train.1
DATA_FILES := $(wildcard data/*.gz) data/SOURCE.md
DOC_FILES := $(wildcard README.md LICENSE docs/*.*)

# It installs what `make` last built, whatever the flags were: under sudo, neither they nor nvcc may be there.
.PHONY: install uninstall dist
install: ## install the program, its data and its manual (PREFIX=/usr/local, DESTDIR=)
	@mkdir -p build
	@$(MAKE) --no-print-directory --assume-old=build/toolchain mlp_train
	umask 022 && mkdir -p '$(INSTALL_ROOT)/bin' '$(INSTALL_ROOT)/share/man/man1' '$(DATA_FOLDER)' '$(DOC_FOLDER)/docs'
	install -m 755 mlp_train '$(INSTALL_ROOT)/bin'
	install -m 644 $(DATA_FILES) '$(DATA_FOLDER)'
	for file in $(DOC_FILES); do install -m 644 $$file '$(DOC_FOLDER)'/$$file || exit; done
	./mlp_train --man > '$(MAN_PAGE)'
	chmod 644 '$(MAN_PAGE)'

uninstall: ## remove what install wrote, and nothing else
	rm -f '$(INSTALL_ROOT)/bin/mlp_train' '$(MAN_PAGE)'
	for file in $(notdir $(DATA_FILES)); do rm -f '$(DATA_FOLDER)'/$$file; done
	for file in $(DOC_FILES); do rm -f '$(DOC_FOLDER)'/$$file; done
	rmdir '$(DATA_FOLDER)' '$(INSTALL_ROOT)/share/mlp_train' '$(DOC_FOLDER)/docs' '$(DOC_FOLDER)' 2>/dev/null || true

RELEASE = mlp_train-$(VERSION)
RELEASED := $(wildcard .ci .clang-format .clang-tidy .github .gitignore LICENSE Makefile *.md *.py *.toml mlp_train.cu \
  bench course data docs examples make src tests tools)

dist: build/mlp_train_single.cu ## write build/mlp_train-VERSION.tar.gz: the source and the single file
	rm -rf build/$(RELEASE)
	mkdir build/$(RELEASE)
	cp -R $(RELEASED) $< build/$(RELEASE)
	tar -C build --exclude=__pycache__ --owner=0 --group=0 --numeric-owner -czf build/$(RELEASE).tar.gz $(RELEASE)
	rm -rf build/$(RELEASE)
