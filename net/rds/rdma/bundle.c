// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A bundle is sent like a message of one segment, with RDS_FLAG_BUNDLE and no sequence number.
 * Its payload is a copy of each message in it, header first. rds_bundle_next() takes it apart.
 */
#include "../msg.h"
#include "../stats.h"
#include "../wire.h"
#include "bundle.h"
#include "frag.h"

#define RDS_BUNDLE_GFP	(GFP_ATOMIC | __GFP_NOWARN)

static_assert(RDS_MAX_BUNDLED <= RDS_INLINE_MAX);

/* Only a socket's plain messages may be bundled. The others need a work request's flags. */
bool rds_msg_may_bundle(const struct rds_msg *msg)
{
	return msg->hdr.length <= RDS_MAX_BUNDLED && msg->flow && !msg->op && !msg->silent;
}

/* Returns an empty bundle, or NULL. Does not sleep. */
struct rds_msg *rds_bundle_alloc(void)
{
	struct rds_msg *bundle = rds_msg_alloc(RDS_SEG_SIZE, RDS_BUNDLE_GFP);

	if (!bundle || rds_msg_add_pages(bundle, RDS_SEG_SIZE, RDS_BUNDLE_GFP)) {
		rds_msg_put(bundle);
		return NULL;
	}
	bundle->hdr = (struct rds_hdr_info) { .flags = RDS_FLAG_BUNDLE };
	return bundle;
}

/* Appends a copy of @msg. Returns false if it does not fit. */
bool rds_bundle_add(struct rds_msg *bundle, struct rds_msg *msg)
{
	u8 *end = bvec_virt(bundle->vecs) + bundle->hdr.length;
	struct rds_header header;

	if (bundle->hdr.length + sizeof(header) + msg->hdr.length > RDS_SEG_SIZE)
		return false;
	rds_header_build(&header, &msg->hdr);
	memcpy(end, &header, sizeof(header));
	if (msg->hdr.length)
		memcpy(end + sizeof(header), bvec_virt(msg->vecs), msg->hdr.length);
	bundle->hdr.length += sizeof(header) + msg->hdr.length;
	rds_count(ib_tx_bundled);
	return true;
}
