# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Installing and removing. Each list has words of the form SOURCE:DESTINATION.

.PHONY: install install-programs install-provider install-loader install-dkms uninstall

executables := $(admin):/usr/bin/hawser $(switch):/usr/sbin/shca-switch
data := tools/admin/hawser.1:/usr/share/man/man1/hawser.1 \
	tools/admin/hawser.bash:/usr/share/bash-completion/completions/hawser \
	tools/admin/hawser-monitor.service:/usr/lib/systemd/system/hawser-monitor.service \
	tools/admin/alerts.yml:/usr/share/hawser/alerts.yml \
	tools/switch/shca-switch.8:/usr/share/man/man8/shca-switch.8 \
	tools/switch/shca-switch@.service:/usr/lib/systemd/system/shca-switch@.service
driver_file := /etc/libibverbs.d/shca.driver
verbs := $(provider):$(verbs_dir)/$(notdir $(provider)) tools/provider/shca.driver:$(driver_file)

loader := $(addprefix tools/install/,load:/usr/lib/hawser/load \
	initramfs-files:/usr/lib/hawser/initramfs-files \
	initramfs-tools-hook:/usr/share/initramfs-tools/hooks/hawser \
	module-setup.sh:/usr/lib/dracut/modules.d/90hawser/module-setup.sh)
loader_rules := tools/install/zz-hawser.conf:/usr/lib/modprobe.d/zz-hawser.conf
kernel_hooks := $(foreach event,postinst header_postinst, \
	tools/install/kernel-hook:/etc/kernel/$(event).d/dkms-hawser)

copy = for pair in $2; do install -D -m $1 $${pair%:*} '$(DESTDIR)'$${pair\#*:} || exit; done
announce = $(if $(DESTDIR),:,tools/install/announce.sh)

install-programs: programs install-provider
	$(call copy,755,$(executables))
	$(call copy,644,$(data))

# All that a container needs. It takes only a C compiler and libibverbs' headers.
install-provider: $(provider)
	$(if $(provider),$(call copy,644,$(verbs)))

install-loader:
	$(call copy,755,$(loader))
	$(call copy,644,$(loader_rules))

install: modules programs
	@test -n '$(DESTDIR)' -o -s $(out)/drivers/infiniband/cma/target_layout.h || \
		{ echo "error: rdma_cm's layout is unchecked, so nothing is installed" >&2; false; }
	cd $(out) && $(CURDIR)/tools/install/modules.sh place \
		'$(if $(filter-out /%,$(firstword $(DESTDIR))),$(CURDIR)/)$(DESTDIR)' $(release) \
		$$(sed 's/\.k\?o$$/.ko/' modules.order)
	$(MAKE) install-loader install-programs
	$(announce) $(release)

# What a package for DKMS holds.
dkms_source = '$(DESTDIR)'/usr/src/hawser-$(version)
install-dkms: install-loader
	$(call copy,755,$(kernel_hooks))
	mkdir -p $(dkms_source)
	cp -r --parents Kbuild Makefile drivers include net tools/build \
		$(addprefix tools/install/,announce.sh dkms.sh modules.sh) $(dkms_source)
	sed 's/#MODULE_VERSION#/$(version)/' tools/install/dkms.conf >$(dkms_source)/dkms.conf

installed = $(foreach pair,$(executables) $(data) $(loader) $(loader_rules), \
	$(lastword $(subst :, ,$(pair)))) $(driver_file) /lib/systemd/system/shca-switch@.service \
	$(addsuffix /libibverbs/libshca-rdmav*.so,/usr/lib /usr/lib64 /usr/lib/*)
uninstall:
	rm -f $(addprefix '$(DESTDIR)',$(installed))
	rm -df $(addprefix '$(DESTDIR)'/usr/,lib/hawser lib/dracut/modules.d/90hawser share/hawser)
	for kernel in '$(DESTDIR)'/lib/modules/*; do \
		tools/install/modules.sh remove '$(DESTDIR)' "$${kernel##*/}" || continue; \
		$(announce) "$${kernel##*/}" || exit; \
	done
