// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs of address handles. A handle's path is fixed when the handle is created. A
 * process's handle also has a number in dev->ahs, by which its UD sends name it.
 */
#include "ah.h"
#include "device.h"
#include "path.h"
#include "stats.h"
#include "user.h"
#include "verbs.h"
#include "uapi/shca_abi.h"

static int shca_destroy_ah(struct ib_ah *ib, u32 flags)
{
	struct shca_dev *dev = to_shca_dev(ib->device);
	struct shca_ah *ah = to_shca_ah(ib);

	if (ah->number)
		xa_erase_bh(&dev->ahs, ah->number);
	shca_uncharge(&ah->charge);
	return 0;
}

static int shca_create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	struct shca_dev *dev = to_shca_dev(ib->device);
	struct shca_ah *ah = to_shca_ah(ib);
	struct shca_ah_resp resp = {};
	int err;

	if (udata && udata->outlen < sizeof(resp))
		return -EINVAL;
	ah->port = to_shca_port(ib->device, rdma_ah_get_port_num(init->ah_attr));
	err = shca_path_from_attr(ah->port, &ah->path, init->ah_attr) ?:
	      shca_charge(&ah->charge, shca_user_type(udata), SHCA_RES_AH, 0);
	if (err)
		return err;
	shca_count(ah->port, SHCA_AH_CREATED, 1);
	if (dev->profile.ah_us && init->flags & RDMA_CREATE_AH_SLEEPABLE)
		fsleep(dev->profile.ah_us);
	else if (dev->profile.ah_us)
		udelay(dev->profile.ah_us);
	if (!udata)
		return 0;

	err = xa_alloc_bh(&dev->ahs, &ah->number, ah, xa_limit_32b, GFP_KERNEL);
	resp.number = ah->number;
	if (!err)
		err = ib_copy_to_udata(udata, &resp, sizeof(resp));
	if (err)
		shca_destroy_ah(ib, 0);
	return err;
}

static int shca_query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
	shca_path_to_attr(to_shca_ah(ib)->port, &to_shca_ah(ib)->path, attr);
	return 0;
}

const struct ib_device_ops shca_ah_ops = {
	.create_ah = shca_create_ah,
	.create_user_ah = shca_create_ah,
	.destroy_ah = shca_destroy_ah,
	.query_ah = shca_query_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, shca_ah, ib),
};
