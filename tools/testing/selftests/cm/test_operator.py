#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What an operator sets and reads: parameters, debugfs and tracepoints."""

from errno import EINVAL
from pathlib import Path

import lib_path  # noqa: F401
from cm_harness import SERVICE, main, parameter, script, table, tracing
from consumer import has
from hosts import DEBUGFS, PARAMETERS, fields
from matchers import above
from tap import equal
from wires import InfiniBand, Roce


@script()
def a_failure_is_counted_logged_and_traced(s):
    with tracing("ib_cm") as trace:
        c = s.req_sent()
        s.send(c.message("rej", sender=0, reason=8))
        s.cm.expect_event("rej", c.id)
        lines = [line for line in trace.read_text().splitlines() if not line.startswith("#")]

    peer = "203.0.113.2" if isinstance(s.wire, Roce) else "lid:2"
    failure = dict(dev=s.wire.device, port="1", peer=peer, service=f"{SERVICE:#018x}",
                   local_id=f"{c.id:#010x}", state="REQ_SENT", msg="rej",
                   reason="peer_no_listener", code="8")
    s.reasons("peer_no_listener")
    has(table("failures")[-1], **failure)
    equal([line.split(": ")[1] for line in lines],
          ["ib_cm_transition", "ib_cm_send", "ib_cm_receive", "ib_cm_transition", "ib_cm_failure"])
    has(fields(lines[1]), peer=peer, msg="req")
    has(fields(lines[3]), state="REQ_SENT", input="RX_REJ", next="IDLE")
    has(fields(lines[4]), **failure)


@script(InfiniBand)
def tables(s):
    c = s.accepted()
    has(s.row("ids", state="ESTABLISHED"), peer="lid:2", service=f"{SERVICE:#018x}",
        local_id=f"{c.id:#010x}", remote_id=f"{c.their_id:#010x}", local_qpn=str(c.qpn),
        remote_qpn=str(c.their_qpn))
    has(s.row("peers"), peer="lid:2", window="33", unconfirmed="0", resends="0", losses="0")
    equal(int(s.row("peers")["rtt_us"]), above(0), "the RTT")

    # More than fits one page, or the list of failures.
    ids = {s.cm.create() for _ in range(300)} | {c.id, s.listen()}
    equal(sorted(int(row["local_id"], 16) for row in table("ids") if row["dev"] == "mock0"),
          sorted(ids))
    for number in range(300):
        s.send(c.message("rtu", sender=0x1000 + number))
    s.quiet()
    equal([int(row["remote_id"], 16) for row in table("failures")],
          list(range(0x1000 + 300 - 256, 0x1000 + 300)))
    equal({path.stat().st_mode & 0o777 for path in Path(DEBUGFS).iterdir()}, {0o400})


@script(InfiniBand)
def parameters(s):
    for name, typed, read in [("early_resend", "on\n", "Y"), ("resend_destroy_dreq", "y", "Y"),
                              ("resend_margin_ms", "25\n", "25"), ("max_peers", "0x100", "256")]:
        with parameter(name, typed):
            equal(Path(PARAMETERS, name).read_text(), read + "\n", name)

    for name, typed in [("resend_margin_ms", "0"), ("connect_timeout_ms", "3600001"),
                        ("max_pending", "0"), ("max_peers", "-1"), ("max_remembered", "many"),
                        ("early_resend", "maybe")]:
        path = Path(PARAMETERS, name)
        before, error = path.read_text(), None
        try:
            path.write_text(typed)
        except OSError as refusal:
            error = refusal.errno
        equal((error, path.read_text()), (EINVAL, before), name)


main()
