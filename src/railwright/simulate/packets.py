"""A packet's overhead on the wire. FEC adds none, since the lanes run faster to carry it."""

from dataclasses import dataclass

VLAN_BYTES = 4
_ETHERNET_BYTES = 14 + 4 + 20
"""Header, checksum, and preamble with the gap."""
_ROCE_BYTES = 20 + 8 + 12 + 4
"""IPv4, UDP, the transport header and its checksum."""
_RDMA_ADDRESS_BYTES = 16
"""Only the first packet of a message has this header, but the MTU must hold that packet too."""
_TCP_BYTES = 20 + 20 + 12
"""IPv4, TCP and its timestamps."""


@dataclass(frozen=True)
class Packet:
    payload_bytes: int
    wire_bytes: int

    @property
    def efficiency(self) -> float:
        return self.payload_bytes / self.wire_bytes

    def wrapped(self, header_bytes: int) -> "Packet":
        """The packet with a VLAN tag or a tunnel header added."""
        return Packet(self.payload_bytes, self.wire_bytes + header_bytes)


INFINIBAND_PACKET = Packet(4096, 4096 + 8 + 12 + 4 + 2)
"""The local route and transport headers, and two checksums."""


def roce_packet(mtu: int) -> Packet:
    """A RoCE payload is a power of two up to 4,096 bytes, whatever the MTU."""
    payload = next(size for size in (4096, 2048, 1024) if size + _ROCE_BYTES + _RDMA_ADDRESS_BYTES <= mtu)
    return Packet(payload, payload + _ROCE_BYTES + _ETHERNET_BYTES)


def tcp_packet(mtu: int) -> Packet:
    return Packet(mtu - _TCP_BYTES, mtu + _ETHERNET_BYTES)
