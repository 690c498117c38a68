# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

subdir-ccflags-y += -I$(src)/include -idirafter $(src)/include/compat/missing

obj-m += drivers/infiniband/cm/
obj-m += drivers/infiniband/cma/
obj-m += drivers/infiniband/ipoib/
obj-m += drivers/infiniband/shca/
obj-m += net/rds/
