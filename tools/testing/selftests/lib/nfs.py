# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""NFS over RDMA, from this host to another. The kernel's server is set up without nfs-utils."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hosts import Host, fields
from tap import equal, eventually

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


def _answers(client: Host) -> str:
    """What mountd would answer: who the client is, what it may mount, and where fsid 0 is."""
    return rf"""
expiry=$(($(date +%s) + 3600)) &&
echo nfsd {client.address} $expiry hawser >{CACHES}/auth.unix.ip/channel &&
echo hawser {EXPORT} $expiry {FLAGS} 65534 65534 0 >{CACHES}/nfsd.export/channel &&
printf '%s\n' "hawser 1 \\x00000000 $expiry {EXPORT}" >{CACHES}/nfsd.fh/channel
"""


def unload_transport(host: Host) -> None:
    """A transport lets go of its module a little after it is closed."""
    eventually(lambda: host.run("cat /sys/module/rpcrdma/refcnt"), "0\n", "rpcrdma's use count")
    host.run("rmmod rpcrdma")


@contextmanager
def serving(client: Host, server: Host) -> Iterator[None]:
    with ExitStack() as undo:
        server.run(f"mkdir {EXPORT} && mount -t tmpfs export {EXPORT}")
        undo.callback(server.run, f"umount {EXPORT} && rmdir {EXPORT}")
        server.run(f"modprobe -a nfsd rpcrdma && mount -t nfsd nfsd {NFSD}")
        undo.callback(unload_transport, server)
        undo.callback(server.run, f"echo 0 >{NFSD}/threads && "
                                  f"echo 1 >{CACHES}/auth.unix.ip/flush && umount {NFSD}")
        server.run(START)
        server.run(_answers(client))
        yield


@contextmanager
def mounted(client: Host, server: Host) -> Iterator[None]:
    client.run(f"mount --mkdir -i -t nfs4 -o vers=4.1,sec=sys,soft,proto=rdma,port={PORT},"
               f"addr={server.address},clientaddr={client.address} {server.address}:/ {MOUNT}", 90)
    try:
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        options, = (words[3] for words in mounts if words[1] == str(MOUNT))
        equal(fields(options.replace(",", " "))["proto"], "rdma", "the mount's transport")
        yield
    finally:
        client.run(f"umount {MOUNT} && rmdir {MOUNT}")


def file_returns_what_was_written(client: Host, server: Host, name: str) -> None:
    """The server must be serving."""
    client.run("modprobe -a nfsv4 rpcrdma")
    data = os.urandom(1 << 20)
    try:
        with mounted(client, server):
            # The client would find out by itself, but later: it backs off.
            server.run(f"until grep -q Y {NFSD}/v4_end_grace; do sleep 0.5; done", 60)
            (MOUNT / name).write_bytes(data)
        equal(server.run(f"sha256sum {EXPORT}/{name}").split()[0],
              hashlib.sha256(data).hexdigest(), f"the digest of the file {name} on the server")
        # A new mount, so that no cache can answer.
        with mounted(client, server):
            equal((MOUNT / name).read_bytes(), data, f"what was read of the file {name}")
    finally:
        unload_transport(client)
