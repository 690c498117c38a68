# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
#   make [KDIR=headers]                  build the modules
#   make [KDIR=] [DESTDIR=dir] install   and install them
#   make demo | test | test-debug | bench | shell | lint | docs | clean
#
# Documentation/building.md and testing.md have the details.

KDIR ?= /lib/modules/$(shell uname -r)/build
BUILD ?= build

MAKEFLAGS += --no-print-directory

# Each kernel gets a tree of links to the sources, and builds in that.
kdir := $(realpath $(KDIR))
release := $(if $(kdir),$(shell cut -sd'"' -f2 $(kdir)/include/generated/utsrelease.h))
out := $(abspath $(BUILD))/$(release)-$(firstword $(shell echo '$(kdir)' | cksum))
kbuild = $(MAKE) -C $(kdir) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

sources := Kbuild tools/build/stock-layout.sh $(shell find drivers include tools/testing/modules \
			  -name Kbuild -o -name '*.[ch]' ! -name '*.mod.c')
links := $(addprefix $(out)/,$(sources))

.PHONY: modules install clean kernel-found
modules: kernel-found $(links)
	+$(kbuild) M=$(out) modules
	@tools/build/check-crcs.sh $(out)/Module.symvers $(kdir)/Module.symvers

install: modules
	install -D -m 644 -t '$(DESTDIR)/lib/modules/$(release)/updates' \
		$$(sed 's/\.k\?o$$/.ko/' $(out)/modules.order)
	$(if $(DESTDIR),,depmod $(release))

clean:
	rm -rf $(BUILD)

kernel-found:
	$(if $(release),,$(error No kernel headers in $(KDIR): install them or set KDIR))

$(links): $(out)/%: % | kernel-found
	@mkdir -p $(@D)
	@ln -sf $(abspath $<) $@

include tools/testing/rules.mk
