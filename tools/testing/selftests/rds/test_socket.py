#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The socket interface within one host. Cases for stock's features also run on stock."""

import errno
import fcntl
import os
import select
import socket
import struct
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from errno import EAGAIN, EINVAL, ENOBUFS, ENOPROTOOPT, ENOTCONN, EOPNOTSUPP
from functools import partial
from pathlib import Path
from socket import MSG_DONTWAIT, SOL_SOCKET

import lib_path  # noqa: F401
import hosts
import rds
import tap
from hosts import arranged, fields
from rds import (GET_TOS, LOOP, MIB, RDMA, SET_TOS, SOL_RDS, TCP, Memory, Socket, sysctl,
                 unprivileged)
from matchers import above, below, containing, lacking
from tap import equal, eventually
from ucm import refused

HOST = hosts.alone()
# The first two have RDMA, and the third only TCP. Nobody answers at the last.
A, B, PLAIN, NOBODY = HOST.address, "192.0.2.77", "198.51.100.1", ("192.0.2.99", 9)
A6, B6 = "2001:db8:2::1", "2001:db8:2::2"
ADDRESS_PAIRS = ("127.0.0.1", "127.0.0.2"), (PLAIN, PLAIN), (A, A), (A, B), (A6, B6)
SO_TIMESTAMP = 29


@contextmanager
def loaded(stack):
    HOST.use("hawser")
    HOST.load_rds(stack, "rdma", "tcp")
    addresses = [f"{B}/24 dev {HOST.netdev}",
                 *(f"{a}/64 dev {HOST.netdev} nodad" for a in (A6, B6))]
    with arranged(HOST, "".join(f"ip address add {a}\n" for a in addresses),
                  "".join(f"ip address del {a}\n" for a in addresses)):
        eventually(lambda: HOST.run("cat /sys/class/infiniband/rxe0/ports/1/gids/?"),
                   containing("2001:0db8:0002:0000:0000:0000:0000:0002"), "the GIDs")
        yield
        HOST.load_rds("none")


def sockaddr(address):
    return struct.pack("=H", socket.AF_INET) + struct.pack(
        "!H4s8x", address[1], socket.inet_aton(address[0]))


def bad_sockets_and_binds_are_refused():
    refused(errno.ESOCKTNOSUPPORT, socket.socket, socket.AF_RDS, socket.SOCK_DGRAM)
    for address in "0.0.0.0", "255.255.255.255", "224.0.0.1", "::", "ff02::1", "fe80::1":
        refused(EINVAL, Socket, address)
    refused(errno.EADDRNOTAVAIL, Socket, NOBODY[0])
    refused(ENOPROTOOPT, Socket, PLAIN, 0, RDMA)
    refused(ENOPROTOOPT, Socket, "", 0, 1)
    refused(EINVAL, Socket, "", 0, 3)
    # At another address, a refused port would leave stock's transport held for ever.
    refused(EINVAL, Socket, "127.0.0.1", 1)
    with Socket("127.0.0.1") as first:
        equal(first.name[1], above(1), "the port")
        refused(errno.EADDRINUSE, Socket, *first.name)
        refused(EINVAL, first.bind, (A, 0))
        refused(EOPNOTSUPP, first.setsockopt, SOL_RDS, rds.TRANSPORT, TCP)
        for call in first.listen, partial(first.shutdown, 0):
            refused(EOPNOTSUPP, lambda: call())


def the_address_chooses_the_transport():
    for address, transport in [("", -1), ("127.0.0.1", LOOP), ("::1", LOOP), (A, RDMA), (A6, RDMA),
                               (PLAIN, TCP)]:
        with Socket(address) as s:
            equal(s.getsockopt(SOL_RDS, rds.TRANSPORT), transport, f"the transport of {address}")
    with Socket(f"::ffff:{A}", 4000) as s:
        equal(s.name, (A, 4000))


def connect_names_a_destination():
    with Socket() as s, Socket("127.0.0.1") as other, Socket("::1") as six:
        equal(s.name[0], socket.AF_UNSPEC)
        refused(ENOTCONN, s.getpeername)
        refused(errno.EDESTADDRREQ, s.connect, ("0.0.0.0", 9))
        refused(EINVAL, s.connect, ("224.0.0.1", 9))
        refused(errno.EPROTOTYPE, six.connect, ("ff02::1", 9))
        s.connect(other.name)
        equal((s.name, s.getpeername()), (("0.0.0.0", 0), other.name))
        refused(ENOTCONN, s.send, b"x")
        s.bind(("127.0.0.1", 0))
        s.send(b"x")
        equal(other.recvfrom(9), (b"x", s.name))


def bad_sends_are_refused():
    with Socket(A) as s, Socket(A6) as six, Socket(A, bufsize=4 * MIB) as large:
        refused(ENOTCONN, s.send, b"x")
        refused(EINVAL, s.sendto, b"x", ("224.0.0.1", 9))
        refused(EOPNOTSUPP, six.sendto, b"x", (f"::ffff:{B}", 9))
        refused(EOPNOTSUPP, s.sendto, b"x", socket.MSG_NOSIGNAL, (B, 9))
        refused(errno.EMSGSIZE, s.sendto, bytes(106497), (B, 9))
        refused(errno.EMSGSIZE, large.sendto, bytes(MIB + 1), (B, 9))
        memory = Memory(4096)
        transfer = s.transfer(1, (0, 8), [(memory.address, 8)])
        for controls in ([(SOL_RDS, 99, b"")], [(SOL_RDS, rds.RDMA_ARGS, b"short")],
                         [(SOL_RDS, rds.RDMA_DEST, bytes([1] * 8))],
                         [transfer, (SOL_RDS, rds.RDMA_DEST, bytes(8))],
                         [(SOL_RDS, rds.ZCOPY_COOKIE, bytes(4))]):
            refused(EINVAL, s.sendmsg, [b"x"], controls, 0, (B, 9))


def bad_operations_pin_nothing():
    memory, pinned = Memory(8192), rds.pinned_pages()
    good = memory.address, 8
    with Socket(A) as s, Socket(PLAIN) as plain:
        for code, remote, local in [
                (EINVAL, 8, []), (errno.EMSGSIZE, MIB, [good] * 1025), (EINVAL, 8, [good] * 2),
                (errno.EMSGSIZE, MIB + 1, [good]), (EINVAL, 99, [good, (memory.address, 0)]),
                (EINVAL, 99, [(2**64 - 4, 8)]), (errno.EFAULT, 99, [good, (4096, 8)]),
                (errno.EFAULT, 99, [good, (0xffff888000001000, 8)])]:
            refused(code, s.sendmsg, [], [s.transfer(1, (0, remote), local)], 0, (B, 9))
        refused(errno.EFAULT, s.sendmsg, [],
                [(SOL_RDS, rds.RDMA_ARGS, struct.pack("7Q", 1, 0, 8, 8, 1, 0, 0))], 0, (B, 9))
        for local in memory.address + 4, 4096:
            refused(errno.EFAULT, s.sendmsg, [], [rds.atomic(rds.FADD, 1, local, 0, 1)], 0, (B, 9))
        refused(EOPNOTSUPP, plain.sendmsg, [], [plain.transfer(1, (0, 8), [good])], 0,
                (PLAIN, 9))
        refused(EOPNOTSUPP, plain.get_mr, *good)
        refused(EINVAL, s.get_mr, memory.address, 0)
        refused(errno.EMSGSIZE, s.get_mr, memory.address, MIB + 4097)
        refused(errno.EFAULT, s.get_mr, 4096, 8)
        refused(EINVAL, s.free_mr, 12345)
        refused(EINVAL, s.setsockopt, SOL_RDS, rds.GET_MR, b"short")
    with Socket() as unbound:
        refused(ENOTCONN, unbound.get_mr, *good)
    eventually(rds.pinned_pages, pinned, "the pinned pages")


def messages_keep_their_boundaries():
    for source, sink in ADDRESS_PAIRS:
        with Socket(source, bufsize=2 * MIB) as s, Socket(sink, bufsize=2 * MIB) as r:
            for size in 0, 1, 1900, 2000, 4096, 4097, 16385, 100000:
                data = os.urandom(size)
                equal(s.sendmsg([data[:5], data[5:]], [], 0, r.name), size)
                equal(r.recvfrom(MIB), (data, s.name), f"what {sink} received of {size} bytes")


def every_address_answers_a_ping():
    for source, sink in ADDRESS_PAIRS:
        with Socket(source) as s:
            s.sendto(b"", (sink, 0))
            equal(s.recvfrom(9)[1][:2], (sink, 0), "the pong's source")


def reads_peek_and_truncate():
    with Socket("127.0.0.1") as s:
        refused(EAGAIN, s.recv, 9, MSG_DONTWAIT)
        s.ready()  # Stock's first poll reports any congestion map that the host ever had.
        equal((s.recv(9, socket.MSG_OOB), s.ready()), (b"", select.POLLOUT))
        s.sendto(b"abcdef", s.name)
        eventually(s.ready, select.POLLIN | select.POLLOUT, "what poll says")
        equal(s.recv_into(bytearray(2), 2, socket.MSG_PEEK | socket.MSG_TRUNC), 6)
        equal(s.recvmsg(2)[::2], (b"ab", socket.MSG_TRUNC))
        s.set_timeouts(0.05)
        refused(errno.ETIMEDOUT, s.recv, 9)


def timestamps_and_latencies_come_when_asked_for():
    with Socket(A) as s:
        for bad in b"\4\0\0\0", b"\1\3\0\0", b"\1":
            refused(errno.EFAULT, s.setsockopt, SOL_RDS, rds.RXPATH_LATENCY, bad)
        s.setsockopt(SOL_RDS, rds.RXPATH_LATENCY, b"\2\2\0\0")
        s.setsockopt(SOL_RDS, SO_TIMESTAMP, 1)
        s.sendto(b"x", s.name)
        controls = s.recv_with_cmsgs()[1]
        count, first, second, waited = struct.unpack_from("BBB5xQ", controls[rds.LATENCY])
        equal((count, first, second, waited), (2, 2, 0, above(0) & below(60e9)))
        equal(struct.unpack("ll", controls[SO_TIMESTAMP])[0], above(1e9), "the timestamp")


def the_send_limit_holds_until_a_cancel():
    with Socket(A) as s:
        s.setsockopt(SOL_SOCKET, socket.SO_SNDBUF, 10000)
        s.sendto(bytes(6000), (NOBODY[0], 8))
        s.sendto(bytes(6000), NOBODY)
        refused(EAGAIN, s.sendto, b"", MSG_DONTWAIT, NOBODY)
        s.set_timeouts(0.05)
        refused(errno.ETIMEDOUT, s.sendto, b"", NOBODY)
        equal(s.ready() & select.POLLOUT, 0)
        s.setsockopt(SOL_RDS, rds.CANCEL_SENT_TO, sockaddr(NOBODY))
        equal(s.ready() & select.POLLOUT, select.POLLOUT)
        equal([struct.unpack_from("!H", record, 22)[0] for record in s.info(rds.UNSENT)
               if record[8:12] == struct.pack("I", 6000)], [8], "the ports of what is queued")
    with Socket() as unbound:
        refused(ENOTCONN, unbound.setsockopt, SOL_RDS, rds.CANCEL_SENT_TO, sockaddr(NOBODY))


def congest(sender, sink, size=1000):
    """Returns how many sends it took."""
    for count in range(100000):
        try:
            sender.sendto(bytes(size), MSG_DONTWAIT, sink.name)
        except BlockingIOError:
            select.select([], [sender], [], 30)
        except OSError as error:
            equal(error.errno, ENOBUFS)
            return count
    raise AssertionError("the port never became congested")


def drain(sink):
    with suppress(BlockingIOError):
        while True:
            sink.recv(1, MSG_DONTWAIT)


def the_monitor_reports_the_end_of_congestion():
    for source, address in (A, B), (PLAIN, PLAIN):
        with Socket(source) as s, Socket(address) as sink:
            s.setsockopt(SOL_RDS, rds.CONG_MONITOR, 1)
            sink.setsockopt(SOL_SOCKET, socket.SO_RCVBUF, 5000)
            congest(s, sink)
            eventually(lambda: drain(sink) or s.ready() & select.POLLIN, select.POLLIN,
                       "the poll events")
            equal(s.recv_with_cmsgs(),
                  (b"", {rds.CONG_UPDATE: struct.pack("Q", 1 << sink.name[1] % 64)}))


def tos_makes_a_connection_of_its_own():
    with Socket(A) as s, Socket(B) as r, Socket(PLAIN) as plain, Socket("127.0.0.1") as loop:
        refused(errno.ENOTTY, fcntl.ioctl, loop, SET_TOS, b"\4")
        for other, result in (plain, b"\0"), (s, b"\4"):
            fcntl.ioctl(other, SET_TOS, b"\4")
            equal(fcntl.ioctl(other, GET_TOS, b"\xff"), result)
        refused(EINVAL, fcntl.ioctl, s, SET_TOS, b"\5")
        s.sendto(b"x", r.name)
        equal(r.recv(9), b"x")
        r.sendto(b"", s.name)
        refused(EINVAL, fcntl.ioctl, r, SET_TOS, b"\5")
        ends = socket.inet_aton(A) + socket.inet_aton(B)
        equal([(record[24:40].rstrip(b"\0"), record[40] & 4) for record in s.info(rds.CONNECTIONS)
               if record[16:24] == ends and record[41] == 4], [(b"infiniband", 4)])


def zero_copy_returns_its_cookies():
    """One user's send must not disturb the next user's account of pinned pages."""
    with unprivileged():
        zero_copy()
    zero_copy()


def zero_copy():
    def send(s, cookie, to):
        return s.sendmsg([data], [(SOL_RDS, rds.ZCOPY_COOKIE, struct.pack("I", cookie))],
                         rds.MSG_ZEROCOPY, to)

    data = os.urandom(9000)
    with Socket(PLAIN) as s, Socket(PLAIN) as r, Socket(A) as other:
        for each in s, other:
            each.setsockopt(SOL_SOCKET, rds.SO_ZEROCOPY, 1)
        refused(EOPNOTSUPP, send, other, 1, (B, 9))
        refused(EINVAL, s.sendto, data, rds.MSG_ZEROCOPY, r.name)
        send(s, 7, r.name)
        equal(r.recv(MIB), data, "the data")
        eventually(lambda: s.ready() & select.POLLIN, select.POLLIN, "the cookie's readiness")
        equal(struct.unpack_from("2I", s.recv_with_cmsgs(MSG_DONTWAIT)[1][rds.ZCOPY_COMPLETION]),
              (1, 7))


def lists_have_their_sizes():
    sizes = {10000: 40, 10001: 42, 10005: 26, 10006: 28, 10008: 68, 10011: 65, 10014: 50,
             10015: 52, 10017: 92}
    with Socket(A, 4000) as s, Socket(B) as other:
        other.sendto(b"unread", s.name)
        s.recv(9, socket.MSG_PEEK)
        equal({option: len(s.info(option)[0]) for option in sizes}, sizes)
        for option in 10003, 10004, 10007, 10012, 10013, 10016:
            s.info(option)
        for option in 10002, 10009, 10010:
            refused(ENOPROTOOPT, s.info, option)
        equal(s.info(rds.UNREAD)[0][8:24], struct.pack("I", 6) + socket.inet_aton(A)
              + socket.inet_aton(B) + struct.pack("!HH", 4000, other.name[1]))
        record = struct.pack("=I4s4xH2xIQ", 106496, socket.inet_aton(A), socket.htons(4000), 106496,
                             os.fstat(s.fileno()).st_ino)
        equal(s.info(rds.SOCKETS), containing(record), "the sockets")
        try:
            s.info(rds.SOCKETS, 28)
        except OSError as error:
            equal((error.errno, error.filename), (errno.ENOSPC, 56))
        else:
            raise AssertionError("a list fitted in too little")


def loopback_connections_are_listed():
    for source, sink in ("127.0.0.5", "127.0.0.6"), (PLAIN, PLAIN):
        with Socket(source) as s, Socket(sink) as r:
            s.sendto(b"x", r.name)
            r.recv(1)
        ends = socket.inet_aton(source) + socket.inet_aton(sink)
        with Socket() as probe:
            # The pause gives an unused connection time to be freed.
            time.sleep(0.2)
            equal([(record[24:40].rstrip(b"\0"), record[40] & 4)
                   for record in probe.info(rds.CONNECTIONS) if record[16:24] == ends],
                  [(b"loopback", 4)], f"the records for {sink}")


def only_bytes_limit_a_sockets_small_messages():
    with Socket(A) as s:
        s.setsockopt(SOL_SOCKET, socket.SO_SNDBUF, 9000)
        for _ in range(9000):
            s.sendto(b"x", MSG_DONTWAIT, NOBODY)
        refused(EAGAIN, s.sendto, b"x", MSG_DONTWAIT, NOBODY)


def odd_sysctl_values_work():
    with (sysctl("max_unacked_packets", -1), sysctl("max_unacked_bytes", -1),
          sysctl("ping_enable", -1), sysctl("ib/flow_control", -1),
          sysctl("reconnect_max_delay_ms", 10**9), Socket(A) as s, Socket(B) as r):
        equal(Path("/proc/sys/net/rds/max_unacked_packets").read_text(), "-1\n")
        s.sendto(b"x", r.name)
        equal(r.recv(9), b"x")


def knobs():
    files = [*Path("/proc/sys/net/rds").rglob("*"), *Path("/sys/module").glob("rds*/parameters/*"),
             Path("/sys/module/rds/version")]
    return {str(path): (path.stat().st_mode, path.read_text()) for path in files if path.is_file()}


def stock_has_settings():
    STOCK.update(knobs=knobs(), counters=set(rds.counters()))
    equal(len(STOCK["knobs"]), 17)


def we_have_all_of_stocks_settings():
    if not STOCK:
        HOST.load_rds("stock", "rdma", "tcp")
        stock_has_settings()
        HOST.load_rds("hawser", "rdma", "tcp")
    ours = knobs()
    differ = [name for name, value in STOCK["knobs"].items() if ours.get(name) != value]
    version = "/sys/module/rds/version"
    equal(set(differ) - {"/proc/sys/net/rds/ib/max_recv_allocation", version}, set())
    equal(Path(version).read_text().split(), HOST.run("hawser -V").split()[1:])
    equal(STOCK["counters"] - set(rds.counters()), set(), "the counters that we lack")
    for name, value in [("reconnect_min_delay_ms", 2000), ("heartbeat_ms", 0),
                        ("ib/max_unsignaled_wr", 65), ("tcp/rds_tcp_sndbuf", 100)]:
        refused(EINVAL, Path("/proc/sys/net/rds", name).write_text, str(value))
    equal(HOST.run("modinfo rds"), lacking("net-pf"), "the module's aliases")


def a_blocked_sender_resumes():
    with Socket(A) as s, Socket(B) as sink:
        sink.setsockopt(SOL_SOCKET, socket.SO_RCVBUF, 5000)
        congest(s, sink)
        blocked = rds.counters()["cong_send_blocked"]
        sender = threading.Thread(target=s.sendto, args=(b"last", sink.name))
        sender.start()
        eventually(lambda: rds.counters()["cong_send_blocked"], blocked + 1, "the blocked sends")
        while sink.recv(9) != b"last":
            pass
        sender.join()
        equal([s.ready() & select.POLLWRBAND for _ in range(2)], [select.POLLWRBAND, 0])


def what_a_user_can_hold_is_bounded():
    with sysctl("max_recv_bytes", 0), Socket("127.0.0.1") as s:
        equal(congest(s, s, 0), above(500) & below(5000), "the empty messages that congest a port")
    memory = Memory(3 * 4096)
    with sysctl("max_pinned_pages", 2), Socket(A) as s:
        refused(errno.ENOMEM, s.get_mr, memory.address, 3 * 4096)
        s.free_mr(s.get_mr(memory.address, 2 * 4096))


def a_masked_atomic_is_refused():
    memory = Memory(8)
    with Socket(A) as s:
        refused(EOPNOTSUPP, s.sendmsg, [],
                [rds.atomic(rds.MASKED_FADD, 1, memory.address, 0, 1, 8)], 0, (B, 9))


def the_key_0_is_refused():
    """rdmavt takes it for all of the kernel's memory."""
    memory = Memory(8)
    with Socket(A) as s:
        for control in (s.transfer(5 << 32, (0, 8), [(memory.address, 8)]),
                        rds.atomic(rds.FADD, 0, memory.address, 0, 1)):
            refused(errno.EINVAL, s.sendmsg, [], [control], 0, (B, 9))


def zero_copy_counts_as_locked_memory():
    """The kernel charges a page as three."""
    with Socket(PLAIN) as s, unprivileged(memlock=6 * 4096):
        s.setsockopt(SOL_SOCKET, rds.SO_ZEROCOPY, 1)
        send = partial(s.sendmsg, [Memory(4096).bytes], [(SOL_RDS, rds.ZCOPY_COOKIE, bytes(4))],
                       rds.MSG_ZEROCOPY, NOBODY)
        for _ in range(2):
            send(), send()
            refused(errno.ENOMEM, send)
            s.setsockopt(SOL_RDS, rds.CANCEL_SENT_TO, sockaddr(NOBODY))


def a_connection_that_was_never_up_is_freed_and_delays_no_other():
    with Socket(A) as s, Socket(B) as r:
        for number in range(100, 120):
            s.sendto(b"", (f"192.0.2.{number}", 9))
        rds.reset(rds.await_connection(local=A, peer="192.0.2.100", state="connecting"))
        s.sendto(b"x", r.name)
        equal(r.recv(9), b"x")
    eventually(lambda: rds.connections(peer="192.0.2.119"), [], "what is left")


def hawser(arguments):
    done = subprocess.run(["hawser", *arguments.split()], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def the_command_pings_shows_and_resets():
    status, output = hawser(f"rds ping -c 3 -i 0.01 -w 60 -I {A} -T RDMA {B}")
    equal((status, fields(output)["answered"]), (0, "3"), output)
    before = rds.await_connection(local=A, peer=B, tos="0", state="up")
    equal(hawser(f"rds reset {before['id']}"), (0, ""))
    rds.await_connection(id=before["id"], state="up", reason="reset",
                         reconnects=str(int(before["reconnects"]) + 1))
    with Socket(A, 4000) as s:
        s.sendto(b"abc", s.name)
        s.recv(1, socket.MSG_PEEK)
        output = hawser("rds info -nckq")[1]
    for text in (f"local={A} peer={B}", "drop_reset=", f"local={A} local_port=4000 peer=::",
                 f"queue=unread local={A} local_port=4000"):
        equal(output, containing(text), "the output")
    with sysctl("ping_enable", 0):
        equal(hawser(f"rds ping -c 1 -w 0.3 -I {A} {B}")[0], 1)
    for arguments, status, text in [
            ("", 2, "usage"), ("rds ping --help", 0, "-c COUNT"),
            ("rds ping -c x ::1", 2, "number"), ("rds ping -T udp ::1", 2, "rdma or tcp"),
            ("rds reset 99999", 1, "no connection"), ("rds stress -w 0.1 ::1", 1, "no echo"),
            (f"rds stress -l {NOBODY[0]}", 1, "not a local")]:
        result = hawser(arguments)
        equal((result[0], result[1]), (status, containing(text)), "the result")


def the_stress_test_sees_a_wrong_echo():
    for fault in lambda data: data[:-1] + b"!", lambda data: data + b"!":
        with Socket("127.0.0.1", 4000) as server:
            client = HOST.start("hawser rds stress -n 1 -m 9 -M 9 127.0.0.1")
            while (request := server.recvfrom(99))[0] == b"?":
                server.sendto(*request)
            server.sendto(fault(request[0]), request[1])
            equal((client.communicate()[0], client.returncode), (containing("echo 0 is wrong"), 1))


STOCK = {}
SHARED = [bad_sockets_and_binds_are_refused, the_address_chooses_the_transport,
          connect_names_a_destination, bad_sends_are_refused, bad_operations_pin_nothing,
          messages_keep_their_boundaries, reads_peek_and_truncate,
          timestamps_and_latencies_come_when_asked_for, the_send_limit_holds_until_a_cancel,
          the_monitor_reports_the_end_of_congestion, tos_makes_a_connection_of_its_own,
          zero_copy_returns_its_cookies, lists_have_their_sizes, loopback_connections_are_listed,
          only_bytes_limit_a_sockets_small_messages, odd_sysctl_values_work]

tap.run([
    *tap.fixture.around(partial(loaded, "stock"), [
        (f"{name}, on stock", case) for name, case in tap.named(stock_has_settings, *SHARED)
        if rds.STOCK_CAN_CONNECT]),
    *tap.fixture.around(partial(loaded, "hawser"), tap.named(
        we_have_all_of_stocks_settings, *SHARED, every_address_answers_a_ping,
        a_blocked_sender_resumes,
        what_a_user_can_hold_is_bounded, a_masked_atomic_is_refused,
        the_key_0_is_refused, zero_copy_counts_as_locked_memory,
        a_connection_that_was_never_up_is_freed_and_delays_no_other,
        the_command_pings_shows_and_resets, the_stress_test_sees_a_wrong_echo))])
