# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
#   make [KDIR=headers]                  build the modules and the programs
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

sources := Kbuild tools/build/stock-layout.sh $(shell find drivers include net tools/testing/modules \
			  -name Kbuild -o -name '*.[ch]' ! -name '*.mod.c')
links := $(addprefix $(out)/,$(sources))

programs := $(abspath $(BUILD))/tools
provider := $(programs)/libshca-rdmav34.so
switch := $(programs)/shca-switch
admin := $(programs)/hawser
verbs_dir := /usr/lib/$(shell $(CC) -print-multiarch)/libibverbs

CFLAGS ?= -O2 -g
compile = $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -Wall -Wextra -Wno-unused-parameter -Iinclude \
	  -o $@ $(filter %.c,$^)

.PHONY: all modules install install-programs clean kernel-found
all: modules $(provider) $(switch) $(admin)

modules: kernel-found $(links)
	+$(kbuild) M=$(out) modules
	@tools/build/check-crcs.sh $(out)/Module.symvers $(kdir)/Module.symvers

$(provider): $(wildcard tools/provider/*.[ch] include/uapi/*.h)
	@mkdir -p $(@D)
	$(compile) -shared -fPIC -fvisibility=hidden -Wl,-z,defs -libverbs

$(switch): $(wildcard tools/switch/*.[ch] include/uapi/*.h)
	@mkdir -p $(@D)
	$(compile)

$(admin): $(wildcard tools/admin/*.[ch])
	@mkdir -p $(@D)
	$(compile)

install-programs: $(provider) $(switch) $(admin)
	install -D -m 644 -t '$(DESTDIR)$(verbs_dir)' $(provider)
	install -D -m 644 -t '$(DESTDIR)/etc/libibverbs.d' tools/provider/shca.driver
	install -D -m 755 -t '$(DESTDIR)/usr/sbin' $(switch)
	install -D -m 755 -t '$(DESTDIR)/usr/bin' $(admin)

install: modules install-programs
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
