# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""CM messages, laid out from the specification and not from the module's code."""

from dataclasses import dataclass

SIZE = 256
HEADER = 24

# A field is its byte in the payload, its first bit there and its width in bits.
Layout = dict[str, tuple[int, int, int]]

_HEAD: Layout = {"attribute": (-8, 0, 16), "tid": (-16, 0, 64), "attr_mod": (-4, 0, 32),
                 "sender": (0, 0, 32)}
_IDS: Layout = {**_HEAD, "receiver": (4, 0, 32)}


def _req_path(prefix: str, at: int) -> Layout:
    return {prefix + name: (at + byte, bit, width) for name, (byte, bit, width) in {
        "slid": (0, 0, 16), "dlid": (2, 0, 16), "sgid": (4, 0, 128), "dgid": (20, 0, 128),
        "flow_label": (36, 0, 20), "rate": (39, 2, 6), "traffic_class": (40, 0, 8),
        "hop_limit": (41, 0, 8), "sl": (42, 0, 4), "subnet_local": (42, 4, 1),
        "ack_timeout": (43, 0, 5)}.items()}


# In order of attribute ID, each with the size of its private data.
LAYOUTS: dict[str, tuple[int, Layout]] = {
    "req": (92, {
        **_HEAD, "vendor_id": (5, 0, 24), "service": (8, 0, 64), "guid": (16, 0, 64),
        "qpn": (32, 0, 24), "responder_resources": (35, 0, 8), "initiator_depth": (39, 0, 8),
        "timeout": (43, 0, 5), "transport": (43, 5, 2), "flow_control": (43, 7, 1),
        "psn": (44, 0, 24), "local_timeout": (47, 0, 5), "retry_count": (47, 5, 3),
        "pkey": (48, 0, 16), "mtu": (50, 0, 4), "rnr_retry_count": (50, 5, 3),
        "retries": (51, 0, 4), "srq": (51, 4, 1), "extended_transport": (51, 5, 3),
        **_req_path("", 52), **_req_path("alt_", 96)}),
    "mra": (222, {**_IDS, "about": (8, 0, 2), "timeout": (9, 0, 5)}),
    "rej": (148, {**_IDS, "about": (8, 0, 2), "ari_length": (9, 0, 7), "reason": (10, 0, 16),
                  "ari_guid": (12, 0, 64), "ari_gid": (12, 0, 128)}),
    "rep": (196, {
        **_IDS, "qpn": (12, 0, 24), "eecn": (16, 0, 24), "psn": (20, 0, 24),
        "vendor_high": (15, 0, 8), "vendor_middle": (19, 0, 8), "vendor_low": (23, 0, 8),
        "responder_resources": (24, 0, 8), "initiator_depth": (25, 0, 8),
        "ack_delay": (26, 0, 5), "flow_control": (26, 7, 1), "rnr_retry_count": (27, 0, 3),
        "srq": (27, 3, 1), "guid": (28, 0, 64)}),
    "rtu": (224, _IDS),
    "dreq": (220, {**_IDS, "qpn": (8, 0, 24)}),
    "drep": (224, _IDS),
    "sidr_req": (216, {**_HEAD, "pkey": (4, 0, 16), "service": (8, 0, 64)}),
    "sidr_rep": (136, {**_HEAD, "status": (4, 0, 8), "info_length": (5, 0, 8), "qpn": (8, 0, 24),
                       "service": (12, 0, 64), "qkey": (20, 0, 32), "info": (24, 0, 16)}),
    "lap": (168, {**_IDS, "qpn": (12, 0, 24), "slid": (20, 0, 16), "dlid": (22, 0, 16),
                  "sgid": (24, 0, 128), "dgid": (40, 0, 128), "sl": (62, 0, 4),
                  "subnet_local": (62, 4, 1), "ack_timeout": (63, 0, 5)}),
    "apr": (148, _IDS),
}
TYPES = list(LAYOUTS)
FIRST_ATTRIBUTE = 0x10


@dataclass(frozen=True)
class Mad:
    """A message, whose fields read as attributes."""

    raw: bytes

    @property
    def type(self) -> str:
        return TYPES[int.from_bytes(self.raw[16:18], "big") - FIRST_ATTRIBUTE]

    @property
    def data(self) -> bytes:
        """The private data, without its padding."""
        return self.raw[SIZE - LAYOUTS[self.type][0]:].rstrip(b"\0")

    def __getattr__(self, name: str) -> int:
        shift, mask = _shift_and_mask(self.type, name)
        return int.from_bytes(self.raw, "big") >> shift & mask

    def __repr__(self) -> str:
        values = ((name, getattr(self, name)) for name in LAYOUTS[self.type][1])
        return f"<{self.type} " + " ".join(f"{k}={v:#x}" for k, v in values if v) + ">"

    def but(self, **fields: int) -> "Mad":
        """A copy with some fields changed."""
        bits = int.from_bytes(self.raw, "big")
        for name, value in fields.items():
            shift, mask = _shift_and_mask(self.type, name)
            bits = bits & ~(mask << shift) | (value & mask) << shift
        return Mad(bits.to_bytes(SIZE, "big"))


def _shift_and_mask(message: str, name: str) -> tuple[int, int]:
    byte, bit, width = LAYOUTS[message][1][name]
    return (SIZE - HEADER - byte) * 8 - bit - width, (1 << width) - 1


def make(message: str, data: bytes = b"", **fields: int) -> Mad:
    # Base version 1, the CM's class in version 2, method Send.
    head = bytes([1, 7, 2, 3]).ljust(17, b"\0") + bytes([FIRST_ATTRIBUTE + TYPES.index(message)])
    body = head.ljust(SIZE - LAYOUTS[message][0], b"\0") + data
    return Mad(body.ljust(SIZE, b"\0")).but(**fields)
