// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Registering the provider with libibverbs, and opening an adapter. The provider matches adapters
 * by driver ID and ABI version, and registers only if release.c accepts the loaded libibverbs.
 */
#include <time.h>

#include "provider.h"

static int query_device(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp response;
	size_t size = sizeof(response);
	int error = ibv_cmd_query_device_any(context, input, attr, attr_size, &response, &size);

	/* There is no firmware, but programs expect a version. */
	if (!error)
		strcpy(attr->orig_attr.fw_ver, "0.0.0");
	return error;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	return ibv_cmd_query_port(context, port, attr, VERBS_COMMAND(query_port));
}

/* Read the clock of completion timestamps. As on ConnectX, tv_nsec holds the whole count. */
static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	struct timespec now;

	if (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK)
		return EINVAL;
	if (clock_gettime(CLOCK_MONOTONIC_RAW, &now))
		return errno;
	values->raw_clock = (struct timespec) { .tv_nsec = now.tv_sec * 1000000000L + now.tv_nsec };
	return 0;
}

static int get_context(struct verbs_context *context)
{
#if VERBS_ABI == 65
	return ibv_cmd_get_context(context, VERBS_COMMAND(get_context), NULL,
				   VERBS_RESPONSE(get_context));
#else
	return ibv_cmd_get_context(context, VERBS_COMMAND(get_context),
				   VERBS_RESPONSE(get_context));
#endif
}

static void close_device(struct ibv_context *ibv)
{
	struct verbs_context *context = verbs_get_ctx(ibv);

	verbs_uninit_context(context);
	free(context);
}

static struct verbs_context *open_device(struct ibv_device *device, int fd, void *unused)
{
	void *ops[VERBS_NR_OPS] = {
		[VERBS_FREE_CONTEXT] = close_device,
		[VERBS_QUERY_DEVICE_EX] = query_device,
		[VERBS_QUERY_PORT] = query_port,
		[VERBS_QUERY_RT_VALUES] = query_rt_values,
	};
	struct verbs_context *context;
	int error;

	context = _verbs_init_and_alloc_context(device, fd, sizeof(*context), NULL, SHCA_DRIVER_ID);
	if (!context)
		return NULL;
	error = get_context(context);
	if (error) {
		verbs_uninit_context(context);
		return fail(context, error);
	}
	cq_ops(ops);
	memory_ops(ops);
	qp_ops(ops);
	recv_ops(ops);
	send_ops(ops);
	verbs_set_ops(context, ops);
	return context;
}

static struct verbs_device *alloc_device(void *found)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void free_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match matches[] = {
	{ .kind = VERBS_MATCH_DRIVER_ID, .driver_id = SHCA_DRIVER_ID },
	{}
};

static const struct verbs_driver driver = {
	.name = "shca",
	.oldest_abi = SHCA_ABI_VERSION,
	.newest_abi = SHCA_ABI_VERSION,
	.matches = matches,
	.open = open_device,
	.alloc_device = alloc_device,
	.free_device = free_device,
};

static __attribute__((constructor)) void register_driver(void)
{
	if (check_release())
		verbs_register_driver(&driver);
}
