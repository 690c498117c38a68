// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A consumer of ib_cm, ours or stock, that user space drives by text.
 *
 * Each write to /dev/cm_probe is one call, "verb key=value ...". Reading gives
 * a line "ret=..." for each call and a line "event=..." for each event. Numbers
 * are as kstrtoll() takes them, byte strings are in hex, and an id goes by its
 * local ID. Closing the file destroys every id.
 */
#include <linux/delay.h>
#include <linux/hex.h>
#include <linux/kfifo.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/seq_buf.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>

#include <compat/features.h>

#define PROBE_LINE	2048
#define PROBE_OUTPUT	SZ_4M

struct probe_call {
	char text[PROBE_LINE];
	char reply_text[PROBE_LINE];
	struct seq_buf reply;
	struct ib_cm_id *id;
	u8 data[256];
	u8 data_len;
	u8 info[256];
	u8 info_len;
};

/* Handlers are shared and have no context, so there is one user at a time. */
static unsigned long probe_in_use;
static struct ib_device *probe_device;
static DEFINE_XARRAY(probe_ids);
static int probe_retval;
static bool probe_mute;
static unsigned int probe_delay_ms;

static DEFINE_SPINLOCK(probe_output_lock);
static struct kfifo probe_output;
static DECLARE_WAIT_QUEUE_HEAD(probe_readable);

static void probe_emit(struct seq_buf *line)
{
	seq_buf_printf(line, "%c", '\n');
	kfifo_in_spinlocked(&probe_output, line->buffer, seq_buf_used(line), &probe_output_lock);
	wake_up(&probe_readable);
}

#define PUT(line, from, field)	seq_buf_printf(line, " " #field "=%llu", (u64)(*(from)).field)

static void put_bytes(struct seq_buf *line, const char *key, const u8 *bytes, size_t len)
{
	size_t i;

	seq_buf_printf(line, " %s=x", key);
	for (i = 0; i < len; i++)
		seq_buf_printf(line, "%02x", bytes[i]);
}

static void put_path(struct seq_buf *line, const char *name, struct sa_path_rec *path)
{
	if (!path)
		return;
	seq_buf_printf(line, " %s=%pi6/%pi6/%u/%u/%04x/%u/%u/%u/%u/%u/%u/%u", name,
		       &path->sgid, &path->dgid, be32_to_cpu(sa_path_get_slid(path)),
		       be32_to_cpu(sa_path_get_dlid(path)), be16_to_cpu(path->pkey), path->sl,
		       path->mtu, path->rate, path->packet_life_time, path->hop_limit,
		       path->traffic_class, be32_to_cpu(path->flow_label));
}

#define PUT_PARAMS(line, params) do {							\
	typeof(params) t = (params);							\
	struct seq_buf *l = (line);							\
											\
	seq_buf_printf(l, " guid=%llu", be64_to_cpu(t->remote_ca_guid));		\
	PUT(l, t, remote_qpn);								\
	PUT(l, t, starting_psn);							\
	PUT(l, t, responder_resources);							\
	PUT(l, t, initiator_depth);							\
	PUT(l, t, flow_control);							\
	PUT(l, t, rnr_retry_count);							\
	PUT(l, t, srq);									\
	PUT(l, &t->ece, vendor_id);							\
	PUT(l, &t->ece, attr_mod);							\
} while (0)

/* Returns the size of the event's private data. */
static size_t put_event(struct seq_buf *line, const struct ib_cm_event *event)
{
	const struct ib_cm_sidr_rep_event_param *sidr_rep = &event->param.sidr_rep_rcvd;
	const struct ib_cm_req_event_param *req = &event->param.req_rcvd;
	const struct ib_cm_rej_event_param *rej = &event->param.rej_rcvd;

	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		PUT_PARAMS(line, req);
		PUT(line, req, qp_type);
		PUT(line, req, retry_count);
		PUT(line, req, port);
		PUT(line, req, bth_pkey);
		PUT(line, req, local_cm_response_timeout);
		PUT(line, req, remote_cm_response_timeout);
		seq_buf_printf(line, " listener=%u", be32_to_cpu(req->listen_id->local_id));
		put_path(line, "path", req->primary_path);
		put_path(line, "alt", req->alternate_path);
		return IB_CM_REQ_PRIVATE_DATA_SIZE;
	case IB_CM_REP_RECEIVED:
		PUT_PARAMS(line, &event->param.rep_rcvd);
		PUT(line, &event->param.rep_rcvd, target_ack_delay);
		return IB_CM_REP_PRIVATE_DATA_SIZE;
	case IB_CM_REJ_RECEIVED:
		PUT(line, rej, reason);
		put_bytes(line, "ari", rej->ari, rej->ari_length);
		return IB_CM_REJ_PRIVATE_DATA_SIZE;
	case IB_CM_MRA_RECEIVED:
		PUT(line, &event->param.mra_rcvd, service_timeout);
		return IB_CM_MRA_PRIVATE_DATA_SIZE;
	case IB_CM_LAP_RECEIVED:
		put_path(line, "alt", event->param.lap_rcvd.alternate_path);
		return IB_CM_LAP_PRIVATE_DATA_SIZE;
	case IB_CM_SIDR_REQ_RECEIVED:
		PUT(line, &event->param.sidr_req_rcvd, pkey);
		PUT(line, &event->param.sidr_req_rcvd, bth_pkey);
		return IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE;
	case IB_CM_SIDR_REP_RECEIVED:
		PUT(line, sidr_rep, status);
		PUT(line, sidr_rep, qpn);
		PUT(line, sidr_rep, qkey);
		put_bytes(line, "info", sidr_rep->info, sidr_rep->info_len);
		return IB_CM_SIDR_REP_PRIVATE_DATA_SIZE;
	case IB_CM_RTU_RECEIVED:
	case IB_CM_DREP_RECEIVED:
		return IB_CM_RTU_PRIVATE_DATA_SIZE;
	case IB_CM_DREQ_RECEIVED:
		return IB_CM_DREQ_PRIVATE_DATA_SIZE;
	case IB_CM_USER_ESTABLISHED:
	case IB_CM_TIMEWAIT_EXIT:
		return 0;
	default:
		PUT(line, &event->param, send_status);
		return 0;
	}
}

static int probe_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	char *text = kmalloc(PROBE_LINE, GFP_KERNEL | __GFP_NOFAIL);
	unsigned int delay_ms = READ_ONCE(probe_delay_ms);
	int retval = READ_ONCE(probe_retval);
	u32 local_id = be32_to_cpu(id->local_id);
	struct seq_buf line;

	seq_buf_init(&line, text, PROBE_LINE);
	seq_buf_printf(&line, "event=%u id=%u", event->event, local_id);
	put_bytes(&line, "data", event->private_data, put_event(&line, event));

	if (event->event == IB_CM_REQ_RECEIVED || event->event == IB_CM_SIDR_REQ_RECEIVED)
		xa_store(&probe_ids, local_id, id, GFP_KERNEL | __GFP_NOFAIL);
	/* The caller that removes an id from the table is the one that destroys it. */
	if (retval && !xa_erase(&probe_ids, local_id))
		retval = 0;
	if (!READ_ONCE(probe_mute))
		probe_emit(&line);
	kfree(text);

	if (delay_ms)
		msleep(delay_ms);
	return retval;
}

/* Returns the length of the value, which is not terminated. */
static size_t arg_text(const struct probe_call *call, const char *key, const char **value)
{
	char pattern[32];

	snprintf(pattern, sizeof(pattern), " %s=", key);
	*value = strstr(call->text, pattern);
	if (!*value)
		return 0;
	*value += strlen(pattern);
	return strcspn(*value, " ");
}

/* Returns 0 for a missing key. */
static s64 arg(const struct probe_call *call, const char *key)
{
	const char *value;
	size_t len = arg_text(call, key, &value);
	char digits[24];
	s64 number;

	if (!len)
		return 0;
	strscpy(digits, value, min(len + 1, sizeof(digits)));
	return kstrtoll(digits, 0, &number) ? 0 : number;
}

static size_t arg_bytes(const struct probe_call *call, const char *key, void *bytes, size_t max)
{
	const char *value;
	size_t len = min(arg_text(call, key, &value) / 2, max);

	return hex2bin(bytes, value, len) ? 0 : len;
}

/* On RoCE, also returns the source GID's entry, to be put. */
static const struct ib_gid_attr *arg_path(const struct probe_call *call, struct sa_path_rec *path)
{
	const struct ib_gid_attr *sgid;

	*path = (struct sa_path_rec) {
		.rec_type = SA_PATH_REC_TYPE_IB,
		.pkey = cpu_to_be16(arg(call, "pkey")),
		.sl = arg(call, "sl"),
		.mtu = arg(call, "mtu"),
		.rate = arg(call, "rate"),
		.packet_life_time = arg(call, "life"),
		.hop_limit = arg(call, "hop_limit"),
		.traffic_class = arg(call, "traffic_class"),
		.flow_label = cpu_to_be32(arg(call, "flow_label")),
	};
	arg_bytes(call, "sgid", &path->sgid, sizeof(path->sgid));
	arg_bytes(call, "dgid", &path->dgid, sizeof(path->dgid));
	if (!rdma_protocol_roce(probe_device, 1)) {
		sa_path_set_slid(path, arg(call, "slid"));
		sa_path_set_dlid(path, arg(call, "dlid"));
		return NULL;
	}

	path->rec_type = SA_PATH_REC_TYPE_ROCE_V2;
	path->roce.route_resolved = true;
	arg_bytes(call, "dmac", path->roce.dmac, ETH_ALEN);
	sgid = rdma_find_gid(probe_device, &path->sgid, IB_GID_TYPE_ROCE_UDP_ENCAP, NULL);
	return IS_ERR(sgid) ? NULL : sgid;
}

/* The fields that a REQ's and a REP's parameters share. */
#define ARG_PARAMS(call)							\
	.qp_num = arg(call, "qpn"), .starting_psn = arg(call, "psn"),		\
	.responder_resources = arg(call, "responder_resources"),		\
	.initiator_depth = arg(call, "initiator_depth"),			\
	.rnr_retry_count = arg(call, "rnr_retry_count"),			\
	.flow_control = arg(call, "flow_control"), .srq = arg(call, "srq"),	\
	.ece = { arg(call, "vendor_id"), arg(call, "attr_mod") },		\
	.private_data = (call)->data, .private_data_len = (call)->data_len

static int do_req(struct probe_call *call)
{
	struct sa_path_rec path, alt, inbound;
	struct ib_cm_req_param param = {
		ARG_PARAMS(call),
		.primary_path = &path,
		.ppath_sgid_attr = arg_path(call, &path),
		.service_id = cpu_to_be64(arg(call, "service")),
		.qp_type = arg(call, "qp_type"),
		.retry_count = arg(call, "retry_count"),
		.remote_cm_response_timeout = arg(call, "timeout"),
		.local_cm_response_timeout = arg(call, "local_timeout"),
		.max_cm_retries = arg(call, "retries"),
	};
	int err;

	if (arg(call, "alt_dlid")) {
		alt = path;
		sa_path_set_dlid(&alt, arg(call, "alt_dlid"));
		param.alternate_path = &alt;
	}
	if (arg(call, "inbound_dlid")) {
		inbound = path;
		sa_path_set_dlid(&inbound, arg(call, "inbound_dlid"));
		param.primary_path_inbound = &inbound;
	}
	err = ib_send_cm_req(call->id, &param);
	if (param.ppath_sgid_attr)
		rdma_put_gid_attr(param.ppath_sgid_attr);
	return err;
}

static int do_sidr_req(struct probe_call *call)
{
	struct sa_path_rec path;
	struct ib_cm_sidr_req_param param = {
		.path = &path,
		.sgid_attr = arg_path(call, &path),
		.service_id = cpu_to_be64(arg(call, "service")),
		.timeout_ms = arg(call, "timeout_ms"),
		.max_cm_retries = arg(call, "retries"),
		.private_data = call->data,
		.private_data_len = call->data_len,
	};
	int err = ib_send_cm_sidr_req(call->id, &param);

	if (param.sgid_attr)
		rdma_put_gid_attr(param.sgid_attr);
	return err;
}

static int do_rep(struct probe_call *call)
{
	struct ib_cm_rep_param param = { ARG_PARAMS(call) };

	return ib_send_cm_rep(call->id, &param);
}

static int do_sidr_rep(struct probe_call *call)
{
	struct ib_cm_sidr_rep_param param = {
		.status = arg(call, "status"),
		.qp_num = arg(call, "qpn"),
		.qkey = arg(call, "qkey"),
		.info = call->info,
		.info_length = call->info_len,
		.private_data = call->data,
		.private_data_len = call->data_len,
	};

	return ib_send_cm_sidr_rep(call->id, &param);
}

static int do_rtu(struct probe_call *call)
{
	return ib_send_cm_rtu(call->id, call->data, call->data_len);
}

static int do_dreq(struct probe_call *call)
{
	return ib_send_cm_dreq(call->id, call->data, call->data_len);
}

static int do_drep(struct probe_call *call)
{
	return ib_send_cm_drep(call->id, call->data, call->data_len);
}

static int do_rej(struct probe_call *call)
{
	return ib_send_cm_rej(call->id, arg(call, "reason"), call->info, call->info_len,
			      call->data, call->data_len);
}

static int do_mra(struct probe_call *call)
{
#ifdef HAVE_IB_PREPARE_CM_MRA
	return ib_prepare_cm_mra(call->id);
#else
	return ib_send_cm_mra(call->id, arg(call, "timeout"), call->data, call->data_len);
#endif
}

static int do_notify(struct probe_call *call)
{
	return ib_cm_notify(call->id, arg(call, "event"));
}

static int do_listen(struct probe_call *call)
{
	return ib_cm_listen(call->id, cpu_to_be64(arg(call, "service")));
}

static int do_redirect(struct probe_call *call)
{
	call->id->remote_cm_qpn = arg(call, "qpn");
	return 0;
}

static int do_state(struct probe_call *call)
{
	PUT(&call->reply, call->id, state);
	PUT(&call->reply, call->id, lap_state);
	seq_buf_printf(&call->reply, " service=%llu", be64_to_cpu(call->id->service_id));
	return 0;
}

static int do_qp_attr(struct probe_call *call)
{
	struct ib_qp_attr attr = { .qp_state = arg(call, "qp_state") };
	struct seq_buf *line = &call->reply;
	int mask = 0;
	int err = ib_cm_init_qp_attr(call->id, &attr, &mask);

	seq_buf_printf(line, " mask=%d dlid=%u alt_dlid=%u", mask, rdma_ah_get_dlid(&attr.ah_attr),
		       rdma_ah_get_dlid(&attr.alt_ah_attr));
	PUT(line, &attr, qp_access_flags);
	PUT(line, &attr, pkey_index);
	PUT(line, &attr, port_num);
	PUT(line, &attr, path_mtu);
	PUT(line, &attr, dest_qp_num);
	PUT(line, &attr, rq_psn);
	PUT(line, &attr, sq_psn);
	PUT(line, &attr, max_rd_atomic);
	PUT(line, &attr, max_dest_rd_atomic);
	PUT(line, &attr, retry_cnt);
	PUT(line, &attr, rnr_retry);
	PUT(line, &attr, timeout);
	PUT(line, &attr, alt_timeout);
	PUT(line, &attr, path_mig_state);
	return err;
}

/* With shared=1, leave the id in the table for the destroy that is still to come. */
static int do_destroy(struct probe_call *call)
{
	if (!arg(call, "shared") && !xa_erase(&probe_ids, arg(call, "id")))
		return -ENOENT;
	ib_destroy_cm_id(call->id);
	return 0;
}

static int adopt(struct probe_call *call, struct ib_cm_id *id)
{
	if (IS_ERR(id))
		return PTR_ERR(id);
	xa_store(&probe_ids, be32_to_cpu(id->local_id), id, GFP_KERNEL | __GFP_NOFAIL);
	seq_buf_printf(&call->reply, " id=%u", be32_to_cpu(id->local_id));
	return 0;
}

static int do_create(struct probe_call *call)
{
	void *context = arg(call, "context") ? &probe_ids : NULL;

	if (!probe_device)
		return -ENODEV;
	if (!arg(call, "service"))
		return adopt(call, ib_create_cm_id(probe_device, probe_handler, context));
	return adopt(call, ib_cm_insert_listen(probe_device, probe_handler,
					       cpu_to_be64(arg(call, "service"))));
}

/* Sets the handler's return value and delay, and whether it reports events. */
static int do_handle(struct probe_call *call)
{
	WRITE_ONCE(probe_retval, arg(call, "retval"));
	WRITE_ONCE(probe_mute, arg(call, "mute"));
	WRITE_ONCE(probe_delay_ms, arg(call, "delay_ms"));
	return 0;
}

static int do_reject_msg(struct probe_call *call)
{
	const char *text = ibcm_reject_msg(arg(call, "reason"));

	put_bytes(&call->reply, "text", (const u8 *)text, strlen(text));
	return 0;
}

static char probe_wanted[IB_DEVICE_NAME_MAX];

/* Takes only a struct device reference, so that the device can be removed while we have ids. */
static int probe_match_device(struct ib_device *device)
{
	if (!strcmp(dev_name(&device->dev), probe_wanted)) {
		get_device(&device->dev);
		probe_device = device;
	}
	return -EOPNOTSUPP;
}

/* Selects the device by name, through a temporary ib_client. An empty name releases it. */
static int do_use(struct probe_call *call)
{
	struct ib_client finder = { .name = "cm_probe", .add = probe_match_device };

	if (probe_device)
		put_device(&probe_device->dev);
	probe_device = NULL;
	memset(probe_wanted, 0, sizeof(probe_wanted));
	if (!arg_bytes(call, "name", probe_wanted, sizeof(probe_wanted) - 1))
		return 0;
	if (!ib_register_client(&finder))
		ib_unregister_client(&finder);
	return probe_device ? 0 : -ENODEV;
}

#define VERB(name, with_id)	{ #name " ", do_##name, with_id }

static const struct {
	const char *name;
	int (*run)(struct probe_call *call);
	bool with_id;
} probe_verbs[] = {
	VERB(use, false), VERB(create, false), VERB(handle, false), VERB(reject_msg, false),
	VERB(destroy, true), VERB(listen, true), VERB(req, true), VERB(rep, true),
	VERB(rtu, true), VERB(rej, true), VERB(mra, true), VERB(dreq, true), VERB(drep, true),
	VERB(sidr_req, true), VERB(sidr_rep, true), VERB(notify, true), VERB(redirect, true),
	VERB(state, true), VERB(qp_attr, true),
};

static int probe_run(struct probe_call *call)
{
	unsigned int i;

	call->id = xa_load(&probe_ids, arg(call, "id"));
	call->data_len = arg_bytes(call, "data", call->data, U8_MAX);
	call->info_len = arg_bytes(call, "info", call->info, U8_MAX);
	for (i = 0; i < ARRAY_SIZE(probe_verbs); i++)
		if (str_has_prefix(call->text, probe_verbs[i].name))
			return call->id || !probe_verbs[i].with_id ? probe_verbs[i].run(call) :
								     -ENOENT;
	return -EOPNOTSUPP;
}

static ssize_t probe_write(struct file *file, const char __user *from, size_t len, loff_t *pos)
{
	struct probe_call *call = file->private_data;

	if (len >= sizeof(call->text) || copy_from_user(call->text, from, len))
		return -EINVAL;
	call->text[len] = '\0';
	seq_buf_init(&call->reply, call->reply_text, sizeof(call->reply_text));
	seq_buf_printf(&call->reply, " ret=%d", probe_run(call));
	probe_emit(&call->reply);
	return len;
}

static ssize_t probe_read(struct file *file, char __user *to, size_t len, loff_t *pos)
{
	unsigned int copied;

	return kfifo_to_user(&probe_output, to, len, &copied) ?: (ssize_t)copied ?: -EAGAIN;
}

static __poll_t probe_poll(struct file *file, poll_table *wait)
{
	poll_wait(file, &probe_readable, wait);
	return kfifo_is_empty_spinlocked(&probe_output, &probe_output_lock) ? 0 : EPOLLIN;
}

static int probe_open(struct inode *inode, struct file *file)
{
	struct probe_call *call;

	if (test_and_set_bit(0, &probe_in_use))
		return -EBUSY;

	call = kzalloc(sizeof(*call), GFP_KERNEL);
	if (!call || kfifo_alloc(&probe_output, PROBE_OUTPUT, GFP_KERNEL)) {
		kfree(call);
		clear_bit(0, &probe_in_use);
		return -ENOMEM;
	}
	file->private_data = call;
	return 0;
}

static int probe_release(struct inode *inode, struct file *file)
{
	struct ib_cm_id *id;
	unsigned long index;

	/* A listener adds ids until it is destroyed. */
	while (!xa_empty(&probe_ids))
		xa_for_each(&probe_ids, index, id)
			if (xa_erase(&probe_ids, index))
				ib_destroy_cm_id(id);

	if (probe_device)
		put_device(&probe_device->dev);
	probe_device = NULL;
	probe_retval = 0;
	probe_mute = false;
	probe_delay_ms = 0;
	kfifo_free(&probe_output);
	kfree(file->private_data);
	clear_bit(0, &probe_in_use);
	return 0;
}

static const struct file_operations probe_fops = {
	.owner = THIS_MODULE,
	.open = probe_open,
	.release = probe_release,
	.read = probe_read,
	.write = probe_write,
	.poll = probe_poll,
};

static struct miscdevice probe_misc = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "cm_probe",
	.fops = &probe_fops,
};

module_misc_device(probe_misc);

MODULE_DESCRIPTION("ib_cm consumer driven from user space, for Hawser's tests");
MODULE_LICENSE("Dual BSD/GPL");
