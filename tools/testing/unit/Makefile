# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The modules' pure files in user space, under ASan and UBSan. Called with KDIR, for
# the kernel's own definitions of the wire format, and OUT.

top := $(abspath ../../..)
cm := $(top)/drivers/infiniband/cm
cma := $(top)/drivers/infiniband/cma
shca := $(top)/drivers/infiniband/shca
rds := $(top)/net/rds
rds_parsers := rds/wire.o rds/rdma/terms.o
pure := fsm.o pace.o timing.o wire.o cma_fsm.o shca_wire.o rds/attempt.o rds/fsm.o $(rds_parsers)
switch := $(addprefix $(top)/tools/switch/,forward.c links.c pma.c sma.c)

# Debian keeps the headers that all flavours share in a tree that KDIR's Makefile includes.
kernel_rdma := $(firstword $(wildcard $(KDIR)/include/rdma \
	$(dir $(shell sed -n 's/^include //p' $(KDIR)/Makefile))include/rdma))
real_headers := $(addprefix $(OUT)/include/rdma/,ib_cm.h iba.h ibta_vol1_c12.h)
# shim.h stands in for these.
empty_headers := $(addprefix $(OUT)/include/,$(addsuffix .h, \
	$(addprefix linux/,bitfield kernel ktime list math64 minmax string timerqueue unaligned) \
	$(addprefix rdma/,ib_mad ib_sa rdma_cm) net/checksum))

CFLAGS := -std=gnu2x -g -O1 -Wall -Werror -fno-strict-aliasing -fsanitize=address,undefined \
	  -fno-sanitize=alignment -fno-sanitize-recover=all -include shim.h \
	  -I$(OUT)/include -I$(top)/include -I$(cm) -I$(cm)/.. -I$(top)/net

programs := $(addprefix $(OUT)/,$(basename $(wildcard test_*.c)) print_tables)
scripts := $(addprefix $(OUT)/,$(wildcard test_*.sh test_*.py))

vpath %.c $(cm)
.SECONDARY:

all: $(programs) $(scripts) $(addprefix $(OUT)/test_fuzz_,packet rds switch)

$(OUT)/test_fuzz_packet: $(OUT)/shca_wire.o
$(OUT)/test_fuzz_rds: $(addprefix $(OUT)/,$(rds_parsers))
$(OUT)/test_fuzz_switch: $(switch) $(wildcard $(top)/tools/switch/*.h)
$(OUT)/test_fuzz_%: ../fuzz/%.c ../fuzz/mutate.c ../fuzz/fuzz.h | $(real_headers) $(empty_headers)
	$(CC) $(CFLAGS) -o $@ $(filter-out %.h,$^)

$(programs): %: %.o $(addprefix $(OUT)/,$(pure))
	$(CC) $(CFLAGS) -o $@ $^

$(OUT)/%.o: %.c $(wildcard *.h $(cm)/*.h $(cma)/fsm.h $(shca)/*.h $(cm)/../ipoib/reasons.h \
		 $(rds)/*.h $(rds)/rdma/*.h $(top)/include/common/*.h) | $(real_headers) $(empty_headers)
	$(CC) $(CFLAGS) -c -o $@ $<

$(OUT)/cma_%.o: $(cma)/%.c $(cma)/%.h | $(real_headers)
	$(CC) $(CFLAGS) -c -o $@ $<

$(OUT)/shca_%.o: $(shca)/%.c $(wildcard $(shca)/*.h) | $(empty_headers)
	$(CC) $(CFLAGS) -c -o $@ $<

$(OUT)/rds/%.o: $(rds)/%.c $(wildcard $(rds)/*.h $(rds)/rdma/*.h) | $(empty_headers)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -c -o $@ $<

# A script finds the checkout and the build from its environment.
$(scripts): $(OUT)/%: % | $(real_headers)
	printf '#!/bin/sh\nTOP=%s KDIR=%s OUT=%s exec %s\n' $(top) $(KDIR) $(OUT) $(abspath $<) >$@
	chmod +x $@

$(real_headers): $(OUT)/include/rdma/%: $(kernel_rdma)/%
	mkdir -p $(@D)
	ln -sf $< $@

$(empty_headers):
	mkdir -p $(@D)
	touch $@
