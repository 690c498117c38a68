#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Real programs through our ib_cm, then one lost REQ on stock and on ours, then a subnet."""

import sys

import lib_path  # noqa: F401
import adapters
import hosts
from programs import run_stock_program, storm

CLIENT, SERVER = hosts.both()


def say(text: str) -> None:
    print(text, flush=True)


def show(text: str) -> None:
    for line in text.splitlines():
        say(f"    {line}")


def lose_one_req(stack: str) -> None:
    CLIENT.use(stack)
    storm(CLIENT, SERVER, "burst", 20, window=1)  # Let ARP and the caches settle.
    clean = storm(CLIENT, SERVER, "burst", 20, window=1).client["connect_ms"] / 20
    with SERVER.dropping_first("req"):
        result = storm(CLIENT, SERVER, "burst", 1)
    if result.client["established"] != 1:
        sys.exit(f"the connect failed: {result}")
    sent = result.client_counters
    say(f"    {stack:<8}{clean:>9.1f} ms{result.client['connect_ms']:>11.1f} ms"
        f"{sent['tx_msgs.req']:>17}{sent['tx_retries.req']:>20}")


def infiniband() -> None:
    say("\nAn InfiniBand subnet on the same link: rdma_shca, shca-switch and stock opensm.")
    with adapters.Subnet(CLIENT, SERVER):
        show("\n".join(line for line in CLIENT.run("iblinkinfo -C shca0").splitlines()
                       if "Polling" not in line))
        client, server = adapters.IpoibHost(CLIENT, 1), adapters.IpoibHost(SERVER, 2)
        client.use("hawser")
        server.use("hawser")
        say("\nStock IPoIB across it, and rping over its addresses:")
        show(client.run(f"ping -q -c 3 -i 0.2 -w 30 {server.address} | tail -n 2"))
        pings = run_stock_program("rping", client, server).count("ping data:")
        show(f"{pings} pings came back intact")


def main() -> None:
    CLIENT.use("hawser")
    SERVER.use("hawser")
    say("\nStock rping, with Hawser's ib_cm at both ends:")
    pings = run_stock_program("rping", CLIENT, SERVER).count("ping data:")
    show(f"{pings} pings came back intact")
    say("\nStock ib_send_bw -R, likewise:")
    report = run_stock_program("ib_send_bw", CLIENT, SERVER)
    show("\n".join(report.splitlines()[-3:-1]))

    say("\nOne connect to a stock listener, which loses the first REQ:")
    say(f"    {'client':<8}{'no loss':>12}{'REQ lost':>14}{'cm_tx_msgs/req':>17}"
        f"{'cm_tx_retries/req':>20}")
    SERVER.use("stock")
    lose_one_req("stock")
    lose_one_req("hawser")
    say("\nBoth resent it once. Stock waits out a fixed timeout; Hawser knows the round trip:")
    show(CLIENT.run("hawser peers"))

    say("\nAnd when a connect fails, here to a port where nothing listens, it says why:")
    CLIENT.start(f"rping -c -C 1 -p 9 -a {SERVER.address}").communicate()
    show(CLIENT.run("hawser why -n 1"))
    infiniband()


if __name__ == "__main__":
    main()
