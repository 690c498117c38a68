// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The wire format of a bundle: one MAD that stands for several RTUs, DREQs and DREPs. Pure. */
#include <linux/string.h>

#include "wire.h"

/* The CM class has no attribute with this ID. */
#define CM_BUNDLE_ATTR_ID	cpu_to_be16(0xff48)

void cm_wire_bundle_start(union cm_mad *bundle)
{
	cm_wire_start(bundle, CM_RTU, NULL, 0);
	bundle->hdr.attr_id = CM_BUNDLE_ATTR_ID;
}

static bool cm_type_can_be_bundled(unsigned int type)
{
	return type == CM_RTU || type == CM_DREQ || type == CM_DREP;
}

/* The number of messages in @bundle, or 0 if it is another MAD or is malformed. */
unsigned int cm_wire_bundle_count(const union cm_mad *bundle)
{
	unsigned int count = be32_to_cpu(bundle->hdr.attr_mod), i;

	if (bundle->hdr.attr_id != CM_BUNDLE_ATTR_ID || count > CM_BUNDLE_MAX)
		return 0;
	for (i = 0; i < count; i++)
		if (!cm_type_can_be_bundled(bundle->bundle.msgs[i].type))
			return 0;
	return count;
}

/* A TID ends in the communication ID of the end that began the transaction. */
static void cm_bundled_expand(const struct cm_bundled *msg, union cm_mad *mad)
{
	__be32 initiator = msg->type == CM_DREP ? msg->receiver : msg->sender;
	u64 tid = CM_HAWSER_TID | (u64)be16_to_cpu(msg->transaction) << 32 | be32_to_cpu(initiator);
	struct cm_wire_ids ids = { cpu_to_be64(tid), msg->sender, msg->receiver };

	cm_wire_start(mad, msg->type, NULL, 0);
	if (msg->type == CM_DREQ)
		cm_wire_put_dreq(mad, msg->qpn[0] << 16 | msg->qpn[1] << 8 | msg->qpn[2]);
	cm_wire_set_ids(mad, &ids);
}

/* Make @mad the message at @index, which is below cm_wire_bundle_count(). */
void cm_wire_bundle_get(const union cm_mad *bundle, unsigned int index, union cm_mad *mad)
{
	cm_bundled_expand(&bundle->bundle.msgs[index], mad);
}

/* Append @mad. Returns false if @bundle is full, or if any byte of @mad would be lost. */
bool cm_wire_bundle_add(union cm_mad *bundle, const union cm_mad *mad)
{
	unsigned int count = be32_to_cpu(bundle->hdr.attr_mod);
	enum cm_type type = cm_wire_type(mad);
	u32 qpn = type == CM_DREQ ? IBA_GET(CM_DREQ_REMOTE_QPN_EECN, &mad->dreq) : 0;
	struct cm_bundled msg = {
		.type = type,
		.qpn = { qpn >> 16, qpn >> 8, qpn },
		.transaction = cpu_to_be16(be64_to_cpu(mad->hdr.tid) >> 32),
		.sender = mad->ids.sender,
		.receiver = mad->ids.receiver,
	};
	union cm_mad expanded;

	if (count == CM_BUNDLE_MAX || !cm_type_can_be_bundled(type))
		return false;
	cm_bundled_expand(&msg, &expanded);
	if (memcmp(&expanded, mad, sizeof(*mad)))
		return false;
	bundle->bundle.msgs[count] = msg;
	bundle->hdr.attr_mod = cpu_to_be32(count + 1);
	return true;
}
