#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""NFS over RDMA between two hosts. The kernel's server is set up without nfs-utils."""

import hashlib
import os
from contextlib import ExitStack, contextmanager
from pathlib import Path

import lib_path  # noqa: F401
import hosts
import tap
from matchers import above, containing
from tap import equal, eventually

CLIENT, SERVER = hosts.both()
PORT = 20049
EXPORT = "/run/hawser-export"
MOUNT = Path("/run/hawser-nfs")
NFSD = "/proc/fs/nfsd"
CACHES = "/proc/net/rpc"

# NFSEXP_INSECURE_PORT, NFSEXP_NOSUBTREECHECK and NFSEXP_FSID.
FLAGS = 0x2 | 0x400 | 0x2000

# Version 3 would need rpcbind. The grace period cannot be shorter than 10 s, and without a
# daemon that tracks clients it cannot be ended early.
START = f"""
echo -3 >{NFSD}/versions && echo 10 >{NFSD}/nfsv4gracetime &&
echo rdma {PORT} >{NFSD}/portlist && echo 2 >{NFSD}/threads
"""

# What mountd would answer: who the client is, what it may mount, and where fsid 0 is.
ANSWERS = rf"""
expiry=$(($(date +%s) + 3600)) &&
echo nfsd {CLIENT.address} $expiry hawser >{CACHES}/auth.unix.ip/channel &&
echo hawser {EXPORT} $expiry {FLAGS} 65534 65534 0 >{CACHES}/nfsd.export/channel &&
printf '%s\n' "hawser 1 \\x00000000 $expiry {EXPORT}" >{CACHES}/nfsd.fh/channel
"""


def unload_transport(host):
    """A transport lets go of its module a little after it is closed."""
    eventually(lambda: host.run("cat /sys/module/rpcrdma/refcnt"), "0\n", "rpcrdma's use count")
    host.run("rmmod rpcrdma")


@contextmanager
def serving():
    with ExitStack() as undo:
        SERVER.run(f"mkdir {EXPORT} && mount -t tmpfs export {EXPORT}")
        undo.callback(SERVER.run, f"umount {EXPORT} && rmdir {EXPORT}")
        SERVER.run(f"modprobe -a nfsd rpcrdma && mount -t nfsd nfsd {NFSD}")
        undo.callback(unload_transport, SERVER)
        undo.callback(SERVER.run, f"echo 0 >{NFSD}/threads && "
                                  f"echo 1 >{CACHES}/auth.unix.ip/flush && umount {NFSD}")
        SERVER.run(START)
        SERVER.run(ANSWERS)
        yield


@contextmanager
def mounted():
    CLIENT.run(f"mount --mkdir -i -t nfs4 -o vers=4.1,sec=sys,soft,proto=rdma,port={PORT},"
               f"addr={SERVER.address},clientaddr={CLIENT.address} {SERVER.address}:/ {MOUNT}", 90)
    try:
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        options, = (words[3] for words in mounts if words[1] == str(MOUNT))
        equal(hosts.fields(options.replace(",", " "))["proto"], "rdma", "the mount's transport")
        yield
    finally:
        CLIENT.run(f"umount {MOUNT} && rmdir {MOUNT}")


def round_trip(stack):
    CLIENT.use(stack)
    CLIENT.run("modprobe -a nfsv4 rpcrdma")
    data = os.urandom(1 << 20)
    before = CLIENT.counters()
    try:
        with mounted():
            # The client would find out by itself, but later: it backs off.
            SERVER.run(f"until grep -q Y {NFSD}/v4_end_grace; do sleep 0.5; done", 60)
            (MOUNT / stack).write_bytes(data)
        equal(SERVER.run(f"sha256sum {EXPORT}/{stack}").split()[0],
              hashlib.sha256(data).hexdigest(), f"the digest of what the {stack} client wrote")
        # A new mount, so that no cache can answer.
        with mounted():
            equal((MOUNT / stack).read_bytes(), data, f"what the {stack} client read")
    finally:
        unload_transport(CLIENT)
    equal((CLIENT.counters() - before)["rx_msgs.rep"], above(0), "the REPs received")


def both_ends_keep_the_modules_from_being_switched():
    equal(SERVER.switch_blockers(), containing(f"The NFS server's port {PORT} listens"))
    CLIENT.run("modprobe -a nfsv4 rpcrdma")
    with mounted():
        equal(CLIENT.switch_blockers(), containing(f"The mount {MOUNT} is over RDMA\n"))
        said = CLIENT.run(f"unshare -m sh -c 'umount {MOUNT}; ! hawser switch stock'")
        equal(said, containing(f"The mount {MOUNT} is over RDMA in the namespace"))
    unload_transport(CLIENT)


def returns_what_was_written():
    """The clients take turns at one server, since each start costs a grace period."""
    SERVER.use("hawser")
    with serving():
        for stack in "stock", "hawser":
            round_trip(stack)
        both_ends_keep_the_modules_from_being_switched()


def a_stock_server_returns_what_was_written():
    SERVER.use("stock")
    with serving():
        round_trip("hawser")


tap.run([("NFS returns what a stock client and ours have written, and blocks a switch",
          returns_what_was_written), *tap.named(a_stock_server_returns_what_was_written)])
