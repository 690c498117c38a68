# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
#   make [KDIR=headers]                  build the modules and the programs
#   make [KDIR=] [DESTDIR=dir] install   and install them
#   make [DESTDIR=dir] uninstall
#   make deb | rpm                       build packages
#   make demo | test | test-debug | bench | shell | lint | docs | clean
#
# Documentation/admin/building.md and contributing/testing.md have the details.

KDIR ?= /lib/modules/$(shell uname -r)/build
BUILD ?= build

MAKEFLAGS += --no-print-directory

version := $(shell sed -n 's/.*define HAWSER_VERSION.*"\(.*\)"/\1/p' include/uapi/hawser_version.h)

# Each kernel gets a tree of links to the sources, and builds in that.
kdir := $(realpath $(KDIR))
release := $(if $(kdir),$(shell cut -sd'"' -f2 $(kdir)/include/generated/utsrelease.h))
out := $(abspath $(BUILD))/$(release)-$(firstword $(shell echo '$(kdir)' | cksum))
jobs = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
kbuild = $(MAKE) -C $(kdir) $(jobs)

sources := Kbuild $(wildcard tools/build/*.sh) $(shell find drivers include net \
	$(wildcard tools/testing/modules) -name 'Kbuild*' -o -name '*.[ch]' ! -name '*.mod.c')
links := $(addprefix $(out)/,$(sources))

ifdef CROSS_COMPILE
CC := $(CROSS_COMPILE)gcc
endif
CFLAGS ?= -O2 -g

programs := $(abspath $(BUILD))/tools
switch := $(programs)/shca-switch
admin := $(programs)/hawser

compile = $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -Wall -Wextra -Wno-unused-parameter -Iinclude \
	  -o $@ $(filter %.c,$^)

.PHONY: all modules programs deb rpm clean kernel-found
all: modules programs

modules: kernel-found $(links)
	+$(kbuild) M=$(out) modules
	@tools/build/check-crcs.sh $(out)/Module.symvers $(kdir)/Module.symvers

$(switch): $(wildcard tools/switch/*.[ch] include/uapi/*.h)
	@mkdir -p $(@D)
	$(compile) -libmad -lz

$(admin): $(wildcard tools/admin/*.[ch] include/uapi/*.h)
	@mkdir -p $(@D)
	$(compile) -D_GNU_SOURCE -Wno-missing-field-initializers \
		-ljson-c -lkmod -lmnl -lrdmacm -libumad -libverbs

# The source that DKMS builds has none of these.
-include tools/provider/rules.mk tools/install/rules.mk

programs: $(provider) $(switch) $(admin)

deb:
	tools/debian/build.sh $(abspath $(BUILD))/deb $(version)

rpm:
	tools/rpm/build.sh $(abspath $(BUILD))/rpm $(version) '$(verbs_release)' $(RPMFLAGS)

clean:
	rm -rf $(BUILD)

kernel-found:
	$(if $(release),,$(error No kernel headers in $(KDIR): install them or set KDIR))

$(links): $(out)/%: % | kernel-found
	@mkdir -p $(@D)
	@ln -sf $(abspath $<) $@

# The packages leave the tests out.
-include tools/testing/rules.mk
