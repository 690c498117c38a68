// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fuzzes the IP header of a request. ib_cm must see the same bytes as rdma_cm, and building a
 * header from the parsed addresses must give the same addresses again.
 */
#include "cma/addr.h"
#include "fuzz.h"
#include "wire.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct ip_header parsed = {}, built;
	union cma_addr src, dst, src_again, dst_again;
	union cm_mad mad = {};

	memcpy(&mad, bytes, min(size, sizeof(mad)));
	cm_wire_get_ends(&mad, &parsed);
	if (!ip_header_kind(&parsed))
		return 0;
	assert(!memcmp(&parsed, cm_wire_private(&mad), sizeof(parsed)));
	cma_header_parse(&parsed, 9, &src, &dst);
	cma_header_build(&built, &src, &dst);
	assert(ip_header_kind(&built) == ip_header_kind(&parsed) && built.dst[3] == parsed.dst[3]);
	cma_header_parse(&built, 9, &src_again, &dst_again);
	assert(!memcmp(&src, &src_again, sizeof(src)) && !memcmp(&dst, &dst_again, sizeof(dst)));
	fuzz_accepted++;
	return 0;
}

size_t fuzz_seed(uint8_t *bytes, unsigned int number)
{
	struct ip_header header = { .ip_version = number % 8 << 4, .src = { number, 1, 2, 3 } };
	struct ib_cm_req_param param = { .service_id = cpu_to_be64(0x1060009) };
	union cm_mad *mad = (union cm_mad *)bytes;

	cm_wire_start(mad, number & 8 ? CM_REQ : CM_SIDR_REQ, &header, sizeof(header));
	if (number & 8)
		cm_wire_put_req(mad, &param, &(struct cm_wire_req) {});
	else
		cm_wire_put_sidr_req(mad, param.service_id, 0);
	return sizeof(*mad);
}
