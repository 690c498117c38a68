# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The targets for developers. Each of the first group enters the root of a target's suite, and
# there makes its namesake from the second group, for a kernel from the cache.

KERNEL ?= $(if $(filter bench,$(MAKECMDGOALS)),7.3,6.12)
targets := tools/testing/targets
row = $(shell awk '/^[a-z]/ && $$$1 == "$2" { print; exit }' $(targets)/list)
target := $(if $(TARGET),$(call row,1,$(TARGET)),$(call row,3,$(KERNEL)))
known = $(shell awk '/^[a-z]/ && !seen[$$$1]++ { print $$$1 }' $(targets)/list)
target_name = $(or $(word 1,$(target)),$(error $(if $(TARGET),TARGET is one of $(call known,1), \
	KERNEL is one of $(call known,3)); not "$(or $(TARGET),$(KERNEL))"))
suite := $(word 2,$(target))
series := $(word 3,$(target))
flavour := $(word 4,$(target))
arch := $(firstword $(subst -, ,$(flavour)))

# A program of each module's tests, and every stock consumer.
subset := cm:test_consumers cm:test_programs cma:test_calls cma:test_nfs cma:test_paths \
	cma:test_services ipoib:test_pairs rds:test_rdma rds:test_tcp shca:test_verbs \
	system:test_command system:test_conns system:test_loading

on_lab := lab-image test-apps
on_stock := demo test bench shell-pair lint docs fuzz simulate image $(on_lab)
on_debug := test-debug shell-debug soak
.PHONY: $(on_stock) $(on_debug) $(addprefix run-,$(on_stock) shell soak) test-64k test-install \
	shell test-shell container test-subset test-tutorial update-root peer kselftest selftests \
	test-modules unit-tests

cross := $(filter arm64,$(arch))
kernel_kind = stock
bench fuzz: lists = $@
lint: lists = lint promtool-$(suite)
$(on_debug): lists = kernel
$(on_debug): kernel_kind = debug
test-64k: lists = kernel
test-64k: kernel_kind = 64k
test-64k: cross = arm64
root_image = $(addprefix -p ,$(cross)) -i $(arch)
$(on_lab): root_image = $(if $(cross),$(error A guest with MPI needs a target for amd64)) \
	-l $(addprefix -a ,$(packages))
test-apps: packages = crun podman srptools
place = $(abspath $(BUILD))/$(target_name)$(filter-out -stock,-$(kernel_kind))
in_root = $(targets)/root.sh -w $(abspath $(BUILD)) $(addprefix -p ,$(lists) $(cross)) $(suite)

$(on_stock) $(on_debug) test-64k: $(if $(PEER),peer)
	@echo "rig: the target is $(target_name)" >&2
	@root=$$($(targets)/root.sh $(root_image) $(suite)) && \
		kernel=$$($(in_root) $(targets)/kernel.sh $(kernel_kind) $(series) $(flavour)) && \
		$(in_root) make -s root=$$root kernel=$$kernel KDIR=$$kernel/build BUILD=$(place) \
			$(if $(cross),ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-) \
			peer=$(if $(PEER),$(abspath $(BUILD))/$(PEER),$(place)) run-$(@:-debug=)

# The host has the target's kernel, and is updated to the last one of that suite in the list.
# Only Debian 13 has the tools that boot it.
test-install:
	@host=$$($(targets)/root.sh -c host $(suite)) && \
		last=$$(awk '$$2 == "$(suite)" && $$4 == "amd64" { last = $$3 } END { print last }' \
			$(targets)/list) && \
		first=$$($(in_root) $(targets)/kernel.sh release $(series) amd64) && \
		second=$$($(in_root) $(targets)/kernel.sh release $$last amd64) && \
		$(targets)/root.sh -r -w $(abspath $(BUILD)) -p install trixie \
			tools/testing/install/test_install.py $$host $(place)/install $$first $$second

# The host starts with none of the packages that the other roots have.
test-tutorial:
	@host=$$($(targets)/root.sh -b bare $(suite)) && \
		release=$$($(in_root) $(targets)/kernel.sh release $(series) amd64) && \
		$(targets)/root.sh -r -w $(abspath $(BUILD)) -p install trixie \
			tools/testing/install/test_tutorial.py $$host $(place)/tutorial $$release

# "make -C" leaves the caller's directory in PWD, but the shell of a recipe resets that.
shell: export caller := $(or $(value PWD),$(CURDIR))
shell:
	@cd "$$caller" && $(CURDIR)/tools/run-in-lab --build $(abspath $(BUILD)) \
		--target $(target_name) $(if $(filter-out 0 no,$(ROCE)),--roce) \
		$${HOSTS:+--hosts "$$HOSTS"} $${PROFILE:+--profile "$$PROFILE"} \
		$${PACKAGES:+--packages "$$PACKAGES"} $${CPUS:+--cpus "$$CPUS"} \
		$${MEMORY:+--memory "$$MEMORY"}

test-shell:
	tools/testing/lab/test_run_in_lab.sh $(abspath $(BUILD)) $(target_name)

# For apps:test_container: the provider, built in the root of another suite, and that root's image.
other_suite := $(firstword $(filter-out $(suite),bookworm trixie))
test-apps: container
container:
	@$(targets)/root.sh -w $(abspath $(BUILD)) $(other_suite) make -s BUILD=$(place)/container \
		DESTDIR=$(place)/container/tree install-provider
	@image=$$($(targets)/root.sh -i amd64 $(other_suite)) && ln -sf $$image $(place)/container

test-subset:
	@$(MAKE) test TEST='$(subset)'

peer:
	@$(MAKE) image TARGET=$(PEER) PEER=

update-root:
	$(targets)/root.sh -u $(suite)

kselftest := $(out)/kselftest
fuzz_targets := cm ip_header ipoib packet rds switch
FUZZ_SECONDS ?= 600
MINUTES ?= 30
SCHEDULES ?= 10000000
step = $(targets)/step.sh
unit = $(MAKE) -C tools/testing/unit $(jobs) KDIR=$(kdir) OUT=$(out)/unit \
	FUZZ_TARGETS='$(fuzz_targets)' FUZZ_SECONDS=$(FUZZ_SECONDS)
rig = python3 -B tools/testing/qemu/rig.py --image $(image) --peer $(peer)/$(notdir $(image)) \
	--logs $(BUILD)/logs

# These choose their own adapters or unload rdma_shca, so a run with PROFILE leaves them out.
no_profile := unit: shca: ipoib:test_offloads \
	$(addprefix system:test_,adapters check differential faults lab loading subnets)

# A name such as rds:test_tcp cannot match a unit test.
guest_names := $(addsuffix :%,$(notdir $(wildcard tools/testing/selftests/*)))
run-test: run-image $(if $(filter-out $(guest_names),$(or $(TEST),all)),unit-tests)
	$(rig) test --unit $(out)/unit --but 'apps: $(BUT) $(if $(PROFILE),$(no_profile))' $(TEST)

run-test-apps: run-image
	mkfs.erofs --quiet --all-root $(BUILD)/container/provider $(BUILD)/container/tree
	$(rig) $(addprefix --disk $(BUILD)/container/,image provider) test --unit $(out)/unit \
		$(addprefix apps:,$(or $(TEST:apps:%=%),test_))

# The lab's root has an image of its own, so that neither is made again for the other.
image = $(BUILD)/$(if $(filter $(addprefix run-,$(on_lab)),$(MAKECMDGOALS)),lab-image,image)

run-image:
	+$(step) "building for $(release)" $(MAKE) --no-silent $(jobs) selftests
	python3 -B tools/testing/qemu/image.py --kernel $(kernel) --root $(root) --build $(out) \
		--cross-compile '$(CROSS_COMPILE)' $(image)

# For tools/run-in-lab.
run-lab-image: run-image
	echo $(image)

run-test-64k: kernel-found $(links)
	+$(step) "building for 64K pages" $(kbuild) --no-silent M=$(out) KBUILD_MODPOST_WARN=1 \
		KCFLAGS=-Werror modules
	echo "rig: every module builds for 64K pages"

run-demo: run-image
	$(rig) run bench/demo.py

# The benchmarks whose names start with job_ need a guest that counts instructions.
run-bench: run-image
ifneq ($(filter job_%,$(or $(ARGS),job_)),)
	$(rig) run --counted bench/counted.py $(filter job_%,$(ARGS))
endif
ifneq ($(filter-out job_%,$(or $(ARGS),all)),)
	$(rig) run bench/bench.py $(filter-out job_%,$(ARGS))
	python3 -B tools/bench/plots.py $(BUILD)/logs/output.log $(or $(PLOTS),$(BUILD)/plots)
endif

run-soak: run-image
	$(rig) run system/soak.py $(MINUTES) $(SEED)

run-shell run-shell-pair: run-image
	$(rig) shell

run-lint: unit-tests $(links)
	tools/testing/lint.sh $(kdir) $(out)

run-docs: unit-tests
	$(out)/unit/print_tables Documentation/reference

unit-tests: kernel-found
	+$(step) "building the unit tests" $(unit) --no-silent

run-fuzz:
	+$(unit) $(addprefix fuzz-,$(or $(TEST),$(fuzz_targets)))

run-simulate:
	+$(unit) $(addprefix $(out)/unit/,schedules progress storm)
	$(out)/unit/schedules $(SCHEDULES) $(SEED)
	$(out)/unit/progress 2000 $(SEED)
	$(out)/unit/storm 10000 1
	$(out)/unit/storm 10000 8

test-modules: modules
	+$(kbuild) M=$(out)/tools/testing/modules modules

with_flush = $(if $(filter 44,$(verbs_release)),,$1)
helpers := $(addprefix $(programs)/,cm_storm cm_job qp_hoard ucm_stress verbs_cases \
	packet_cases pressure_cases user_cases vlan_cases xrc_job all_to_all exchange \
	$(call with_flush,pmem_cases))
$(programs)/cm_storm: tools/bench/cm_storm.c
$(programs)/cm_job: tools/bench/cm_job.c
$(programs)/exchange: tools/bench/exchange.c
$(programs)/qp_hoard: tools/bench/qp_hoard.c
$(programs)/ucm_stress: tools/testing/selftests/cma/ucm_stress.c
shca_cases := tools/testing/selftests/shca
on_ends = $(addprefix $(shca_cases)/,ends.c ends.h $1)
$(programs)/verbs_cases: $(call on_ends,runner.c data_cases.c key_cases.c paging_cases.c \
	queue_cases.c timestamp_cases.c xrc_cases.c $(call with_flush,flush.h flush_cases.c))
$(programs)/pmem_cases: $(call on_ends,runner.c flush.h pmem_cases.c)
$(programs)/packet_cases: $(call on_ends,runner.c script.c script.h packet_cases.c xrc_packet_cases.c)
$(programs)/pressure_cases: $(call on_ends,runner.c pressure_cases.c)
$(programs)/user_cases: $(call on_ends,runner.c user_cases.c)
$(programs)/vlan_cases: $(call on_ends,runner.c vlan_cases.c)
$(programs)/xrc_job: $(call on_ends,xrc_job.c)
$(programs)/all_to_all: $(call on_ends) tools/bench/all_to_all.c
$(helpers):
	@mkdir -p $(@D)
	$(compile) -Werror -Wno-missing-field-initializers -I$(shca_cases) -pthread -lrdmacm -libverbs

# rdma-core's own tests, less those for other makers' adapters. Their __init__.py would import all.
verbs_tests := /usr/share/doc/rdma-core/tests
$(out)/rdma-core: | kernel-found
	rm -rf $@.new && mkdir -p $@.new && cp -r $(verbs_tests) $@.new
	cd $@.new/tests && rm -f test_efa* test_mlx5* && gunzip -qr . && : >__init__.py
	mv $@.new/tests/args_parser.py $@.new
	/usr/bin/python3 -m compileall -q $@.new
	mv $@.new $@

# leave_out PROGRAMS,REASON: the rig names each of them, with the reason, at the end of a run.
leave_out = (cd $(kselftest) && printf '%s $2\n' $1 | tr / : >>left-out.txt && rm $1)

selftests: test-modules $(helpers) programs $(out)/rdma-core
	rm -rf $(kselftest) $(out)/installed
	$(MAKE) DESTDIR=$(out)/installed install-programs install-loader
	mkdir -p $(kselftest)/bench
	cp -ra tools/testing/selftests/* $(out)/rdma-core $(kselftest)
	cp tools/testing/peer/*.py $(helpers) $(out)/tools/testing/modules/*.ko \
		$(out)/include/compat/features.h $(kselftest)/lib
	cp tools/bench/*.py $(kselftest)/bench
	touch $(kselftest)/left-out.txt
	grep -q ^CONFIG_RDMA_SIW= $(kdir)/.config || $(call leave_out,cma/test_iwarp.py,needs siw)
	grep -q HAVE_RDMA_RESOLVE_IB $(kselftest)/lib/features.h || \
		$(call leave_out,cma/test_services.py,needs a kernel that resolves services)
	test -e $(kselftest)/lib/pmem_cases && grep -q ^CONFIG_X86_PMEM_LEGACY= $(kdir)/.config || \
		$(call leave_out,shca/test_pmem.py,needs FLUSH and emulated persistent memory)
	grep -q ^CONFIG_PID_NS= $(kdir)/.config || \
		$(call leave_out,system/test_pid_namespace.py,needs PID namespaces)
	grep -q ^CONFIG_FAILSLAB= $(kdir)/.config || \
		$(call leave_out,$(addsuffix /test_faults.py,cma ipoib rds),needs the debug kernel)
	! grep -q ^CONFIG_KASAN= $(kdir)/.config || \
		$(call leave_out,cm/test_flood.py,measures memory that KASAN distorts)
	cd $(kselftest) && ls */test_*.py | tr / : >kselftest-list.txt
	/usr/bin/python3 -m compileall -q $(kselftest)/lib

# The selftests as kselftest installs them, ready for run_kselftest.sh on any host.
kselftest: selftests
	scripts=$$($(targets)/kernel.sh scripts) && \
		cp -r $$scripts/run_kselftest.sh $$scripts/kselftest $(kselftest)
	sed -i -e /^apps:/d -e /^shca:test_pmem/d $(kselftest)/kselftest-list.txt
	@echo "selftests: $(kselftest)"
