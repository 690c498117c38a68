#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""IPv6 addresses on a host that has none."""

import lib_path  # noqa: F401
import hosts
import tap
from matchers import containing
from tap import equal

HOST = hosts.without_ipv6()


def a_request_is_refused():
    output = HOST.run(f"CASE='bad_headers.*hawser' {hosts.LIB}/../cma/test_requests.py")
    equal(output, containing("\nok 1 bad_headers"), "the output")


def a_bind_is_refused():
    HOST.use("hawser")
    for address in "2001:db8::1", f"fe80::1%{HOST.netdev}":
        output = HOST.start(f"{hosts.LIB}/cm_storm listen -t 1 {address}").communicate()[0]
        equal(output, "cm_storm: rdma_bind_addr: Cannot assign requested address\n")


tap.run((case.__name__, case) for case in (a_request_is_refused, a_bind_is_refused))
