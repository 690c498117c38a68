# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

subdir-ccflags-y += -I$(src)/include -idirafter $(src)/include/compat/missing

obj-m += drivers/infiniband/cm/
obj-m += drivers/infiniband/cma/
obj-m += drivers/infiniband/ipoib/
obj-m += drivers/infiniband/shca/
obj-m += drivers/infiniband/ucm/
obj-m += net/rds/

include $(src)/include/compat/Kbuild.probes

# Kbuild's "clean" enters the same directories, but has no compiler flags to probe with.
ifeq ($(filter %/Makefile.clean,$(MAKEFILE_LIST)),)
$(addprefix $(obj)/,$(obj-m:/=)): $(features) $(obj)/include/common/ib_core_id.h
endif

filechk_ib_core_id = $(src)/tools/build/ib-core-id.sh $(realpath $(objtree)) $(KERNELRELEASE)
$(obj)/include/common/ib_core_id.h: FORCE
	$(call filechk,ib_core_id)
clean-files += include/common/ib_core_id.h
