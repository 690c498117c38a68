#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The calls of rdma_cm that only newer kernels have. The script is the subnet administrator too."""

import struct
import subprocess
from errno import EINVAL, ENODATA, EOPNOTSUPP, ETIMEDOUT

import lib_path  # noqa: F401
from cm_harness import PEER, RC, main, script
from cma_harness import PORT, RECORD_AT, US, channel, failed, path_answer, request
from consumer import has
from hosts import LIB, sh
from tap import equal
from ucm import IB, Gid, path_record, refused
from wires import InfiniBand, Roce

SERVICE = IB << 16 | 4000
SERVICE_RECORD, PATH_RECORD, GET_TABLE = 0x31, 0x35, 0x12
BY_ID, BY_NAME = 1 << 0, 1 << 6
ANY_NODE, CHANNEL_ADAPTER, SWITCH, RNIC = 7, 1, 2, 4


def bound(s):
    id = channel(s).create(IB, RC)
    id.bind(Gid(s.wire.gid(1)))
    return id


def query(s, attribute):
    """Return the next new SA query, skipping retransmissions and RMPP's ACKs."""
    seen = vars(s).setdefault("tids", set())
    while (raw := s.wire.receive(20).mad.raw)[8:16] in seen:
        pass
    seen.add(raw[8:16])
    equal((raw[1], raw[17]), (3, attribute), "the class and attribute")
    return raw


def record(s, name=b"storage"):
    return struct.pack("!Q16sH2xI16x64s64x", SERVICE, s.wire.gid(PEER).to_bytes(16, "big"), 0xffff,
                       0xffffffff, name)


def answer(s, asked, records=b""):
    """A table in one RMPP segment: version 1, data, and active, first and last."""
    header = bytearray(asked[:RECORD_AT])
    header[3] = 0x80 | GET_TABLE
    struct.pack_into("!BBBBII", header, 24, 1, 1, 0x07, 0, 1, 20 + len(records))
    struct.pack_into("!H", header, 44, 176 // 8)
    s.wire.send((bytes(header) + records).ljust(256, b"\0"), s.wire.SM_LID)


@script(InfiniBand, stock=True)
def a_service_is_found_by_name_and_connected_to(s):
    id = bound(s)
    refused(ENODATA, id.service_records)
    id.resolve_service(b"storage")
    asked = query(s, SERVICE_RECORD)
    equal((asked[3], int.from_bytes(asked[48:56], "big"), asked[RECORD_AT + 48:][:8]),
          (GET_TABLE, BY_NAME, b"storage\0"))
    refused(EINVAL, id.resolve_service, b"storage")
    answer(s, asked, record(s))
    id.expect_event("addrinfo_resolved", status=0)
    equal(id.service_records(), [record(s)])
    equal(id.ends()[1], Gid(s.wire.gid(PEER), service=SERVICE))
    refused(EINVAL, id.resolve_service, b"storage")

    id.route()
    asked = query(s, PATH_RECORD)
    has(path_record(asked[RECORD_AT:]), service=SERVICE, dgid=s.wire.gid(PEER), pkey=0xffff)
    s.wire.send(path_answer(asked, PEER), s.wire.SM_LID)
    id.expect_event("route_resolved")
    id.connect(b"\0")
    c = s.connection_for(s.expect("req", service=SERVICE))
    s.send(c.message("rej", reason=28))
    id.expect_event("rejected")


@script(InfiniBand, stock=True)
def a_failed_query_may_be_repeated(s):
    id = bound(s)
    id.resolve_service(service=SERVICE)
    asked = query(s, SERVICE_RECORD)
    equal((int.from_bytes(asked[48:56], "big"), int.from_bytes(asked[RECORD_AT:][:8], "big")),
          (BY_ID, SERVICE))
    answer(s, asked)
    id.expect_event("addrinfo_error", status=-ENODATA)
    failed(s, reason="no_service")

    id.resolve_service(service=SERVICE)
    query(s, SERVICE_RECORD)
    id.expect_event("addrinfo_error", status=-ETIMEDOUT)

    id.resolve_service(b"storage", SERVICE)
    answer(s, query(s, SERVICE_RECORD), record(s))
    id.expect_event("addrinfo_resolved")
    while s.wire.receive(0.2):
        pass


@script(InfiniBand)
def an_id_is_destroyed_in_mid_query(s):
    """The name fills its field, and has no terminating NUL."""
    id = bound(s)
    id.resolve_service(b"n" * 64)
    asked = query(s, SERVICE_RECORD)
    equal(asked[RECORD_AT + 48:][:65], b"n" * 64 + b"\0")
    id.destroy()
    answer(s, asked, record(s))
    id.channel.quiet()
    while s.wire.receive(0.2):
        pass


@script(InfiniBand)
def a_query_fails_after_its_answer(s):
    """ib_core then calls back twice, and the id is gone by the second time."""
    id = bound(s)
    with s.wire.failing_late():
        id.resolve_service(b"storage")
        answer(s, query(s, SERVICE_RECORD), record(s))
        id.expect_event("addrinfo_resolved")
        id.destroy()
    while s.wire.receive(0.2):
        pass


@script(Roce, stock=True)
def a_restricted_listener_gets_no_req_through_another(s):
    """The other listener, for IPv6 only, makes ib_cm listen for the port on this device."""
    other = channel(s).create()
    other.set("afonly", 1)
    other.bind(("::", PORT))
    other.listen()
    sh(f"insmod {LIB}/cma_restricted.ko node_type={RNIC}")
    s.cleanup.callback(sh, "rmmod cma_restricted")
    s.send(request(s))
    s.expect("rej")
    equal(sh("cat /sys/module/cma_restricted/parameters/requests"), "0\n")


@script(Roce, stock=True)
def only_an_id_on_infiniband_may_resolve_a_service(s):
    id = channel(s).create()
    refused(EINVAL, id.resolve_service, b"storage")
    id.bind((US, PORT))
    refused(EOPNOTSUPP, id.resolve_service, b"storage")
    id.listen()


@script(Roce, stock=True)
def a_listener_is_restricted_to_its_node_type(s):
    def listens(node_type, address):
        """Return the number of devices that it listens on, or insmod's error."""
        loading = subprocess.run(["insmod", LIB / "cma_restricted.ko", f"node_type={node_type}",
                                  f"address={address}"], stderr=subprocess.PIPE, text=True)
        if loading.returncode:
            return loading.stderr.split(": ")[-1].strip()
        shown = sh("rdma resource show cm_id; rmmod cma_restricted")
        return shown.count(f"link {s.wire.device}/")

    equal([listens(node_type, address) for address in ("0.0.0.0", US)
           for node_type in (ANY_NODE, CHANNEL_ADAPTER, RNIC)], [1, 1, 0, 1, 1, "No such device"])
    equal(listens(SWITCH, US), "Invalid parameters")


main()
