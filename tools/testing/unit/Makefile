# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The modules' pure files in user space, under ASan and UBSan. Called with KDIR, for
# the kernel's own definitions of the wire format, OUT and FUZZ_TARGETS.

top := $(abspath ../../..)
cm := $(top)/drivers/infiniband/cm
cma := $(top)/drivers/infiniband/cma
ipoib := $(top)/drivers/infiniband/ipoib
shca := $(top)/drivers/infiniband/shca
rds := $(top)/net/rds
pure := fsm.o pace.o timing.o wire.o wire_bundle.o cma_fsm.o shca_wire.o rds/attempt.o rds/fsm.o \
	rds/wire.o rds/rdma/private_data.o ipoib_fsm.o shca_congestion.o shca_fsm.o trees.o

# Debian keeps the headers that all flavours share in a tree that KDIR's Makefile includes.
kernel_rdma := $(firstword $(wildcard $(KDIR)/include/rdma \
	$(dir $(shell sed -n 's/^include //p' $(KDIR)/Makefile))include/rdma))
real_headers := $(addprefix $(OUT)/include/rdma/,ib_cm.h ib_pack.h iba.h ibta_vol1_c12.h)
# shim.h and the simulator's headers stand in for these.
empty_headers := $(addprefix $(OUT)/include/,$(addsuffix .h, \
	$(addprefix linux/,bitfield kernel ktime list log2 math64 minmax string timerqueue unaligned) \
	$(addprefix linux/,hrtimer jhash kref mutex random ratelimit rbtree refcount slab spinlock) \
	$(addprefix linux/,atomic cred timer tracepoint uidgid wait wait_bit workqueue xarray) \
	$(addprefix rdma/,ib ib_cache ib_mad ib_sa ib_verbs rdma_cm) net/checksum trace/define_trace \
	asm/unaligned compat/compat uapi/linux/if_ether))
features := $(OUT)/include/compat/features.h
headers := $(real_headers) $(empty_headers) $(features) $(wildcard *.h ../fuzz/*.h ../sim/*.h $(cm)/../*/*.h \
	$(rds)/*.h $(rds)/*/*.h $(top)/include/*/*.h $(top)/tools/switch/*.h)

SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize=alignment -fno-sanitize-recover=all
CFLAGS = -std=gnu2x -g -Wall -Werror -fno-strict-aliasing $(SANITIZE) -include shim.h \
	 -I$(OUT)/include -I$(top)/include -I$(cm) -I$(cm)/.. -I$(top)/net

programs := $(addprefix $(OUT)/,$(basename $(wildcard test_*.c)) print_tables)
scripts := $(addprefix $(OUT)/,$(wildcard test_*.sh test_*.py))

vpath %.c $(cm)
.SECONDARY:

simulations := $(addprefix $(OUT)/test_,schedules progress limits bundles)

all: $(programs) $(scripts) $(FUZZ_TARGETS:%=$(OUT)/test_fuzz_%) $(simulations)

# Each of these programs is built from its sources in one go, because their flags differ.
simulator := $(addprefix ../sim/,containers.c fabric.c kernel.c stubs.c) trees.c \
	$(patsubst %,$(cm)/%.c,active ah api apply bundle device diagnose dispatch event fsm id \
		keepalive listen pace passive peer port post recv remote_qp request rx saved_resp \
		timeout timewait timing tx tx_index wire wire_bundle)
cm_sources := $(simulator)
ip_header_sources := $(cm)/wire.c $(cma)/header.c
packet_sources := $(shca)/wire.c
rds_sources := $(rds)/wire.c $(rds)/rdma/private_data.c
switch_sources := $(addprefix $(top)/tools/switch/,crc.c forward.c links.c pma.c sma.c)

long_runs := $(addprefix $(OUT)/,schedules progress storm)
simulating := $(simulations) $(long_runs) $(OUT)/test_fuzz_cm $(OUT)/fuzz_cm
$(simulating): CFLAGS += -include ../sim/rdma.h -DINPUTS=20000
$(long_runs): SANITIZE := -O2 -flto
$(OUT)/fuzz_%: CC := clang
$(OUT)/fuzz_%: SANITIZE += -fsanitize=fuzzer
$(OUT)/test_fuzz_switch $(OUT)/fuzz_switch: LDLIBS := -libmad -lz
link = $(CC) $(CFLAGS) -o $@ $(filter %.c,$^) $(LDLIBS)

$(simulations): $(OUT)/test_%: ../sim/%.c $(simulator) $(headers)
	$(link)
$(long_runs): $(OUT)/%: ../sim/%.c $(simulator) $(headers)
	$(link)

.SECONDEXPANSION:
$(OUT)/test_fuzz_%: ../fuzz/%.c ../fuzz/mutate.c $$($$*_sources) $(headers)
	$(link)
$(OUT)/fuzz_%: ../fuzz/%.c $$($$*_sources) $(headers)
	$(link)

fuzz-%: $(OUT)/fuzz_% $(OUT)/test_fuzz_%
	../fuzz/run.sh $(OUT) $(FUZZ_SECONDS) $*

$(OUT)/print_tables: $(OUT)/markdown.o $(OUT)/print_states.o
$(programs): %: %.o $(addprefix $(OUT)/,$(pure))
	$(CC) $(CFLAGS) -o $@ $^

$(OUT)/%.o: %.c $(headers)
	$(CC) $(CFLAGS) -c -o $@ $<

$(OUT)/cma_%.o: $(cma)/%.c $(headers)
	$(CC) $(CFLAGS) -c -o $@ $<

$(OUT)/ipoib_%.o: $(ipoib)/%.c $(headers)
	$(CC) $(CFLAGS) -c -o $@ $<

$(OUT)/shca_%.o: $(shca)/%.c $(headers)
	$(CC) $(CFLAGS) -c -o $@ $<

$(OUT)/rds/%.o: $(rds)/%.c $(headers)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -c -o $@ $<

# A script finds the checkout and the build from its environment.
$(scripts): $(OUT)/%: % | $(real_headers)
	printf '#!/bin/sh\nTOP=%s KDIR=%s OUT=%s exec %s\n' $(top) $(KDIR) $(OUT) $(abspath $<) >$@
	chmod +x $@

$(real_headers): $(OUT)/include/rdma/%: $(kernel_rdma)/%
	mkdir -p $(@D)
	ln -sf $< $@

# The one difference between kernels that shows in those.
$(features): $(kernel_rdma)/ib_cm.h
	mkdir -p $(@D)
	sed -n 's/^int ib_prepare_cm_mra(.*/#define HAVE_IB_PREPARE_CM_MRA/p' $< >$@

$(empty_headers):
	mkdir -p $(@D)
	touch $@
