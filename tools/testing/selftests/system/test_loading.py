#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The loader, which falls back to stock whenever ours cannot load; and "hawser switch"."""

import json
import os
import re
import subprocess
from contextlib import contextmanager, nullcontext
from pathlib import Path

import lib_path  # noqa: F401
import hosts
import nvme
import tap
from hosts import arranged
from matchers import containing, matching
from programs import check_stock_program
from rds import STOCK_CAN_CONNECT, Socket
from tap import equal
from ucm import Channel

HOST = hosts.alone()
TREE = Path("/lib/modules", os.uname().release)
REPLACED = "ib_cm rdma_cm rdma_ucm ib_ipoib rds rds_rdma rds_tcp".split()
CONSUMERS = "nvme_rdma nvmet_rdma ib_iser ib_isert ib_srp ib_srpt rpcrdma".split()
ALL = " ".join(REPLACED + CONSUMERS)


def status():
    return {each["module"]: each for each in json.loads(HOST.run("hawser -j status"))["modules"]}


def loaded():
    found = status()
    return [found[name]["loaded"] for name in REPLACED]


def present():
    return [name for name in ALL.split() if Path("/sys/module", name, "initstate").exists()]


@contextmanager
def booted(modules=ALL):
    """With these loaded as at boot, by modprobe and so through the loader."""
    def unload():
        HOST.run(f"{hosts.LIB}/rds.sh none && {hosts.LIB}/stack.sh none; rm -rf /run/hawser")

    unload()
    try:
        yield HOST.run(f"modprobe -a {modules}")
    finally:
        unload()


@contextmanager
def options(line):
    path = Path("/etc/modprobe.d/hawser-test.conf")
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"{line}\n")
    try:
        yield
    finally:
        path.unlink()


def switch(words, status=0):
    result = subprocess.run(["hawser", "switch", *words.split()], stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True)
    equal(result.returncode, status, f"the status of {result}")
    return result.stdout


def rds_answers():
    with Socket(HOST.address) as s:
        s.set_timeouts(20)
        s.sendto(b"", (HOST.address, 0))
        equal(s.recv(1), b"", "the pong")


def ours_load_with_their_options():
    with options("options ib_cm dead_peer_ms=12345 # not (10 > 5) *"), booted() as output:
        equal((output, loaded()), ("", ["hawser"] * 7))
        equal(HOST.run(f"cat {hosts.PARAMETERS}/dead_peer_ms"), "12345\n")
        equal(HOST.run(f"modinfo -F version {' '.join(REPLACED)} rdma_shca").split(),
              [HOST.run("hawser -V").split()[1]] * 8)


def a_mistyped_option_leaves_stock_and_the_reason():
    with options("options ib_cm dead_peer_ms=10s"), booted() as output:
        equal(present(), ALL.split())
        equal(loaded()[:3], ["stock"] * 3)
        for text in output, HOST.run("hawser status"):
            equal(text, matching("ib_cm.*10s.*dead_peer_ms"))
        check_stock_program("rping", HOST, HOST)
        equal(loaded()[4:], ["hawser"] * 3)
        rds_answers()


def under_another_ib_core():
    note = "/sys/module/ib_core/notes/.note.gnu.build-id"
    return arranged(HOST, f"head -c 36 /dev/zero >/run/id; mount --bind /run/id {note}",
                    f"umount {note}")


@contextmanager
def corrupted(file, corrupt):
    whole = file.read_bytes()
    try:
        file.write_bytes(corrupt(whole))
        yield
    finally:
        file.write_bytes(whole)


def another_ib_core_leaves_stock_with_its_options():
    """As after an update of the kernel that keeps its name."""
    with under_another_ib_core(), options("options ib_ipoib send_queue_size=512"), booted():
        equal((present(), loaded()), (ALL.split(), ["stock"] * 7))
        equal(status()["rdma_cm"]["why"], containing("built for another ib_core"))
        equal(HOST.run("cat /sys/module/ib_ipoib/parameters/send_queue_size"), "512\n")
        check_stock_program("rping", HOST, HOST)


def a_comment_after_an_option_stays_text():
    """kmod passes it on to the kernel, which ignores it."""
    for comment in "don't ask", "'; touch /run/ran; ' -1 is $(touch /run/ran); fi #":
        for whose, setup in ("hawser", nullcontext()), ("stock", under_another_ib_core()):
            with (setup, options(f"options ib_ipoib send_queue_size=512 # {comment}"),
                  booted("ib_cm")):
                HOST.run("modprobe ib_ipoib recv_queue_size=1024")
                sizes = HOST.run("cd /sys/module/ib_ipoib/parameters;"
                                 " cat send_queue_size recv_queue_size").split()
                equal((loaded()[3], sizes, Path("/run/ran").exists()),
                      (whose, ["512", "1024"], False), f"the outcome of {comment}")


def another_makers_module_comes_before_stocks():
    """It was installed after ours, compressed as on Ubuntu. Stock's would not fit its ib_core."""
    stock, theirs = TREE / "kernel/drivers/infiniband/core/ib_cm.ko", TREE / "updates/dkms"
    with (arranged(HOST, f"mkdir {theirs}; zstd -q1 {stock} -o {theirs}/ib_cm.ko.zst",
                   f"rm -r {theirs}"), under_another_ib_core(),
          corrupted(stock, lambda whole: whole.replace(b"ib_post_send_mad", b"ib_post_send_xyz")),
          booted("ib_cm")):
        equal(loaded()[0], "stock")


def a_transport_of_rds_does_without_a_mistyped_option():
    with options("options rds_rdma rds_ib_retry_count=7s"), booted("rds_rdma") as output:
        equal(loaded()[4:6], ["hawser"] * 2)
        equal(output, matching("(?s)7s.*ours runs without its options"))


def an_option_that_stock_refuses_too_is_left_out():
    """The kernel and the initramfs run modprobe quietly."""
    with options("options ib_ipoib send_queue_size=1k"), booted("-q ib_ipoib"):
        equal(loaded()[3], "stock")
        equal(status()["ib_ipoib"]["why"], containing("send_queue_size"), str(status()))


def a_damaged_module_leaves_stock():
    for corrupt, why in ((lambda whole: whole.replace(b"ib_send_cm_rtu", b"ib_send_cm_xyz"), "xyz"),
                         (lambda whole: whole[:len(whole) // 2], "ours is damaged")):
        with corrupted(TREE / "updates/rdma_cm.ko", corrupt), booted("rdma_ucm"):
            equal(loaded()[:3], ["hawser", "stock", "stock"])
            equal(status()["rdma_ucm"]["why"], "ours needs Hawser's rdma_cm")
            equal(status()["rdma_cm"]["why"], containing(why), str(status()))
            check_stock_program("rping", HOST, HOST)


def stock_rdma_ucm_stands_in_on_our_rdma_cm():
    with corrupted(TREE / "updates/rdma_ucm.ko", lambda whole: whole[:4096]), booted("rdma_ucm"):
        equal(loaded()[:3], ["hawser", "hawser", "stock"])
        check_stock_program("rping", HOST, HOST)


def a_users_ban_on_a_module_holds():
    with options("install rds /bin/true"), booted("rds"):
        equal(present(), [])


def the_switch_goes_both_ways():
    with booted(ALL.replace(" rds_tcp", "")):
        switch("STOCK")
        HOST.run("modprobe rds_tcp")
        equal((present(), loaded()), (ALL.split(), ["stock"] * 7))
        equal(HOST.run("hawser status"), containing("hawser switch stock"))
        check_stock_program("rping", HOST, HOST)
        switch("")
        equal((present(), loaded()), (ALL.split(), ["hawser"] * 7))
        equal([each["why"] for each in status().values()], [None] * 8)
        check_stock_program("rping", HOST, HOST)
        equal(switch("hawser"), "This host uses Hawser's modules.\n")
        equal(switch("sideways", 2), containing("neither"))


def an_older_release_is_switched_too():
    with booted("rdma_ucm"):
        HOST.run("echo 1.0 >/run/version; mount --bind /run/version /sys/module/rdma_cm/version")
        equal(switch(""), "This host uses Hawser's modules; loaded again: rdma_cm rdma_ucm.\n")


def programs_that_block_a_switch_are_named():
    with booted(), Channel(), Socket(HOST.address):
        for _ in range(2):
            output = switch("stock", 1)
            equal(re.findall(rf"\(pid {os.getpid()}\) has (.*) open", output),
                  ["rdma_cm", "an RDS socket"], output)
            equal((present(), loaded()), (ALL.split(), ["hawser"] * 7))


def storage_that_blocks_a_switch_is_named():
    """An NVMe controller holds no module reference, so an unload would remove it silently."""
    below = "/sys/block/ram0/slaves"
    with booted(), nvme.target(HOST, HOST), nvme.disk(HOST) as disk:
        disk.close()
        # A tmpfs may name any source, and needs no file system on it.
        # ram0 poses as a logical volume on the disk.
        with arranged(HOST, f"""mkdir -p '/mnt/my disk' /mnt/volume
                mount -t tmpfs {disk.name} '/mnt/my disk'; mount -t tmpfs /dev/ram0 /mnt/volume
                mount -t tmpfs below {below}; ln -s /sys/block/{Path(disk.name).name} {below}""",
                      f"umount '/mnt/my disk' /mnt/volume {below}"):
            output = switch("stock", 1)
        for blocker in ("The NVMe controller nvme", "The mount /mnt/my disk",
                        "The mount /mnt/volume", "The NVMe target"):
            equal(output, containing(blocker))
        equal((present(), loaded()), (ALL.split(), ["hawser"] * 7))


def an_interface_that_blocks_a_switch_is_named():
    with booted(), arranged(HOST, f"modprobe rdma_shca; rdma link add shca0 type shca_ib netdev"
                            f" {HOST.netdev}; ip link set ib0 up", "rdma link delete shca0"):
        equal(switch("stock", 1), containing("The interface ib0 is up"))
        with arranged(HOST, "ip netns add guest; ip link set ib0 netns guest;"
                      " ip -n guest link set ib0 up", "ip netns delete guest"):
            equal(switch("stock", 1), containing("The interface ib0 is up in the namespace"))


def stock_rds_connections_block_a_switch_only_where_they_would_leak():
    leaks = not os.uname().release.startswith("6.")
    with booted():
        switch("stock")
        rds_answers()
        equal("The RDS connection to" in switch("hawser", int(leaks)), leaks)
        equal(loaded(), ["stock" if leaks else "hawser"] * 7)


def a_module_that_could_not_come_back_is_named():
    file = next(TREE.rglob("nvme-rdma.ko*"))
    with booted(), arranged(HOST, f"mv {file} /run", f"mv /run/{file.name} {file}"):
        equal(switch("stock", 1), containing("cannot find nvme_rdma"))
        equal(present(), ALL.split())


def a_module_that_was_banned_since_is_put_back():
    with booted("nvme_rdma"), options("install nvme_rdma /bin/true"):
        equal(switch("stock", 1), containing("every module was put back"))
        equal((present(), loaded()[:2]), (["ib_cm", "rdma_cm", "nvme_rdma"], ["hawser"] * 2))


def a_failed_switch_puts_everything_back():
    with booted():
        switch("stock")
        with options("options rdma_cm retries=many"):
            output = switch("hawser", 1)
        equal(output, matching("(?s)rdma_cm.*retries.*every module was put back"))
        equal((present(), loaded()), (ALL.split(), ["stock"] * 7))
        check_stock_program("rping", HOST, HOST)


tap.run(tap.named(
    ours_load_with_their_options, a_mistyped_option_leaves_stock_and_the_reason,
    another_ib_core_leaves_stock_with_its_options, an_option_that_stock_refuses_too_is_left_out,
    another_makers_module_comes_before_stocks, a_transport_of_rds_does_without_a_mistyped_option,
    a_damaged_module_leaves_stock, an_older_release_is_switched_too,
    a_module_that_was_banned_since_is_put_back, a_comment_after_an_option_stays_text,
    a_users_ban_on_a_module_holds, the_switch_goes_both_ways,
    programs_that_block_a_switch_are_named, storage_that_blocks_a_switch_is_named,
    an_interface_that_blocks_a_switch_is_named, a_module_that_could_not_come_back_is_named,
    a_failed_switch_puts_everything_back, stock_rdma_ucm_stands_in_on_our_rdma_cm,
    *[stock_rds_connections_block_a_switch_only_where_they_would_leak] * STOCK_CAN_CONNECT))
