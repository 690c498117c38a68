// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Completion queues. The kernel moves the ring's head, and the process its tail, under ring.lock.
 * Neither polling nor arming makes a system call.
 */
#include "provider.h"

static bool cq_is_empty(const struct cq *cq)
{
	const struct shca_ring_header *header = cq->ring.header;

	return header->tail == __atomic_load_n(&header->head, __ATOMIC_ACQUIRE);
}

static bool cq_pop(struct cq *cq, struct ibv_wc *wc)
{
	uint32_t tail = cq->ring.header->tail;
	const struct ib_uverbs_wc *entry = ring_slot(&cq->ring, tail);

	if (cq_is_empty(cq))
		return false;
	*wc = (struct ibv_wc) {
		.wr_id = entry->wr_id,
		.status = entry->status,
		.opcode = entry->opcode,
		.byte_len = entry->byte_len,
		.imm_data = entry->ex.imm_data,
		.qp_num = entry->qp_num,
		.src_qp = entry->src_qp,
		.wc_flags = entry->wc_flags,
		.pkey_index = entry->pkey_index,
		.slid = entry->slid,
		.sl = entry->sl,
		.dlid_path_bits = entry->dlid_path_bits,
	};
	if (cq->has_timestamps)
		memcpy(&cq->times, entry + 1, sizeof(cq->times));
	__atomic_store_n(&cq->ring.header->tail, tail + 1, __ATOMIC_RELEASE);
	return true;
}

static int poll_cq(struct ibv_cq *ibv, int wanted, struct ibv_wc *wc)
{
	struct cq *cq = (struct cq *)ibv;
	int polled;

	pthread_spin_lock(&cq->ring.lock);
	polled = -cq->error;
	while (!cq->error && polled < wanted && cq_pop(cq, &wc[polled]))
		polled++;
	pthread_spin_unlock(&cq->ring.lock);
	return polled;
}

/* Remove a QP's completions when it is reset or destroyed, as hardware providers do. */
void cq_clean(struct ibv_cq *ibv, uint32_t qpn)
{
	struct ring *ring = &((struct cq *)ibv)->ring;
	uint32_t from, to;

	pthread_spin_lock(&ring->lock);
	from = __atomic_load_n(&ring->header->head, __ATOMIC_ACQUIRE);
	for (to = from; from != ring->header->tail;) {
		const struct ib_uverbs_wc *entry = ring_slot(ring, --from);

		if (entry->qp_num != qpn)
			memmove(ring_slot(ring, --to), entry, ring->stride);
	}
	__atomic_store_n(&ring->header->tail, to, __ATOMIC_RELEASE);
	pthread_spin_unlock(&ring->lock);
}

static int req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct cq *cq = (struct cq *)ibv;
	int error;

	pthread_spin_lock(&cq->arm_lock);
	error = cq->error;
	__atomic_fetch_or(&cq->ring.header->flags,
			  solicited_only ? SHCA_RING_ARM_SOLICITED : SHCA_RING_ARM_ANY,
			  __ATOMIC_RELAXED);
	/* The kernel sees this flag, or our next poll sees its completion. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	pthread_spin_unlock(&cq->arm_lock);
	return error;
}

static int next_poll(struct ibv_cq_ex *ex)
{
	struct cq *cq = (struct cq *)ex;

	if (!cq_pop(cq, &cq->current))
		return ENOENT;
	ex->wr_id = cq->current.wr_id;
	ex->status = cq->current.status;
	return 0;
}

static void end_poll(struct ibv_cq_ex *ex)
{
	pthread_spin_unlock(&((struct cq *)ex)->ring.lock);
}

/* On success, ring.lock stays held until end_poll(). */
static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	int error;

	if (attr && attr->comp_mask)
		return EINVAL;
	pthread_spin_lock(&((struct cq *)ex)->ring.lock);
	error = ((struct cq *)ex)->error ?: next_poll(ex);
	if (error)
		end_poll(ex);
	return error;
}

#define READER(type, field) \
static type read_##field(struct ibv_cq_ex *ex) { return ((struct cq *)ex)->current.field; }

READER(enum ibv_wc_opcode, opcode)
READER(uint32_t, vendor_err)
READER(uint32_t, byte_len)
READER(__be32, imm_data)
READER(uint32_t, qp_num)
READER(uint32_t, src_qp)
READER(unsigned int, wc_flags)
READER(uint32_t, slid)
READER(uint8_t, sl)
READER(uint8_t, dlid_path_bits)

static uint64_t read_completion_ts(struct ibv_cq_ex *ex)
{
	return ((struct cq *)ex)->times.raw;
}

static uint64_t read_completion_wallclock_ns(struct ibv_cq_ex *ex)
{
	return ((struct cq *)ex)->times.wallclock;
}

static int destroy_cq(struct ibv_cq *ibv)
{
	struct cq *cq = (struct cq *)ibv;
	int error = ibv_cmd_destroy_cq(ibv);

	if (error)
		return error;
	rings_unmap(&cq->mapping);
	free(cq);
	return 0;
}

static struct ibv_cq *cq_create(struct ibv_context *context, int entries,
				struct ibv_comp_channel *channel, int vector, bool timestamps)
{
	struct {
		uint64_t core[VERBS_COMMAND_SIZE(create_cq) / sizeof(uint64_t)];
		struct shca_create_cq ours;
	} command = { .ours.flags = timestamps ? SHCA_CQ_TIMESTAMPS : 0 };
	QUEUES_RESPONSE(create_cq) response = {};
	struct cq *cq = calloc(1, sizeof(*cq));
	int error;

	if (!cq)
		return NULL;
	error = ibv_cmd_create_cq(context, entries, channel, vector, &cq->ibv, &command,
				  sizeof(command), &response, sizeof(response));
	if (error)
		return fail(cq, error);
	error = rings_map(context, &cq->mapping, &response.queues, &cq->ring, NULL);
	if (error) {
		ibv_cmd_destroy_cq(&cq->ibv);
		return fail(cq, error);
	}
	cq->has_timestamps = timestamps;
	ring_init(&cq->ring);
	pthread_spin_init(&cq->arm_lock, PTHREAD_PROCESS_PRIVATE);
	return &cq->ibv;
}

static struct ibv_cq *create_cq(struct ibv_context *context, int entries,
				struct ibv_comp_channel *channel, int vector)
{
	return cq_create(context, entries, channel, vector, false);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *init)
{
	const uint64_t timestamps = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
				    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;
	struct ibv_cq_ex *ex;

	if (init->wc_flags & ~(IBV_WC_STANDARD_FLAGS | timestamps) ||
	    init->comp_mask & ~IBV_CQ_INIT_ATTR_MASK_FLAGS ||
	    (init->comp_mask && init->flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return fail(NULL, EOPNOTSUPP);
	ex = (struct ibv_cq_ex *)cq_create(context, init->cqe, init->channel, init->comp_vector,
					   init->wc_flags & timestamps);
	if (!ex)
		return NULL;
	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_src_qp = read_src_qp;
	ex->read_wc_flags = read_wc_flags;
	ex->read_slid = read_slid;
	ex->read_sl = read_sl;
	ex->read_dlid_path_bits = read_dlid_path_bits;
	ex->read_completion_ts = read_completion_ts;
	ex->read_completion_wallclock_ns = read_completion_wallclock_ns;
	return ex;
}

/* The kernel copies the waiting completions, so both polling and arming are locked out. */
static int resize_cq(struct ibv_cq *ibv, int entries)
{
	QUEUES_RESPONSE(resize_cq) response = {};
	struct cq *cq = (struct cq *)ibv;
	int error;

	pthread_spin_lock(&cq->ring.lock);
	pthread_spin_lock(&cq->arm_lock);
	error = ibv_cmd_resize_cq(ibv, entries, VERBS_COMMAND(resize_cq), &response,
				  sizeof(response));
	if (!error) {
		error = rings_map(ibv->context, &cq->mapping, &response.queues, &cq->ring, NULL);
		cq->error = error;
	}
	pthread_spin_unlock(&cq->arm_lock);
	pthread_spin_unlock(&cq->ring.lock);
	return error;
}

void cq_ops(void **ops)
{
	ops[VERBS_CREATE_CQ] = create_cq;
	ops[VERBS_CREATE_CQ_EX] = create_cq_ex;
	ops[VERBS_RESIZE_CQ] = resize_cq;
	ops[VERBS_DESTROY_CQ] = destroy_cq;
	ops[VERBS_POLL_CQ] = poll_cq;
	ops[VERBS_REQ_NOTIFY_CQ] = req_notify_cq;
}
