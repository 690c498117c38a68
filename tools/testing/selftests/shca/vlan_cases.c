// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* RoCE on a VLAN above the veth "v", whose ends are in the namespaces hawser0 and hawser1. */
#include <arpa/inet.h>

#include "ends.h"

static const char add_vlans[] =
	"for n in 1 2; do echo \"link add link v name v.5 up type vlan id 5\n"
	"address add 10.5.0.$n/24 dev v.5\n"
	"address add 2001:db8:5::$n/64 dev v.5 nodad\" | ip -n hawser$((n - 1)) -batch -; done";

static bool uses_the_vlan(struct end *end, const char *address)
{
	union ibv_gid gid;

	inet_pton(AF_INET6, address, &gid);
	for (int index = 0; index < 16; index++) {
		struct ibv_gid_entry entry;

		if (!ibv_query_gid_ex(end->context, 1, index, &entry, 0) &&
		    !memcmp(&entry.gid, &gid, sizeof(gid))) {
			end->gid_index = index;
			return true;
		}
	}
	return false;
}

static void reaches(const union ibv_gid *group, const char *source)
{
	struct ibv_send_wr *wr = request(IBV_WR_SEND, 0, 50);
	struct ibv_ah_attr to = a.address;

	CHECK(EVENTUALLY(uses_the_vlan(&a, source)));
	to.grh.dgid = *group;
	wr->wr.ud.ah = ah_create(&a, to);
	wr->wr.ud.remote_qpn = 0xffffff;
	wr->wr.ud.remote_qkey = QKEY;
	post_recv(&b, 0, 0, GRH + 50);
	post(&a, wr);
	COMPLETES(&a, SUCCESS);
	EQUAL(next_wc(&b).byte_len, GRH + 50);
	OK(ibv_destroy_ah(wr->wr.ud.ah));
}

/* One group of each IP version is attached before the VLAN exists, and one after. */
CASE(a_group_member_receives_from_a_vlan)
{
	static const char * const names[] = { "::ffff:239.7.7.1", "ff0e::7:1",
					      "::ffff:239.7.7.2", "ff0e::7:2" };
	union ibv_gid groups[ARRAY_SIZE(names)];

	pair(IBV_QPT_UD);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (i == 2)
			OK(system(add_vlans));
		inet_pton(AF_INET6, names[i], &groups[i]);
		OK(ibv_attach_mcast(b.qp, &groups[i], 0));
	}
	CHECK(EVENTUALLY(uses_the_vlan(&b, "::ffff:10.5.0.2")));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		reaches(&groups[i], i % 2 ? "2001:db8:5::1" : "::ffff:10.5.0.1");
		OK(ibv_detach_mcast(b.qp, &groups[i], 0));
	}
	CHECK(system("ip -n hawser1 maddress | grep -e 239.7.7 -e ff0e::7"));
}
