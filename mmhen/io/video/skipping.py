"""Which pictures need not be decoded when only the first of each interval of time is wanted.

A picture is left out only if no wanted one can refer to it, so the wanted ones stay the same to the bit.
"""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from itertools import pairwise

import av

_MOST_PACKETS = 600
_MOST_BYTES = 50_000_000
"""These two limit what is read ahead, where key frames are far apart."""
_LENGTH_BYTES = 4
_IS_RESTART: dict[str, Callable[[int], bool]] = {
    "h264": lambda header: header & 31 == 5,
    "hevc": lambda header: header >> 1 & 63 in (19, 20),
}
"""Whether the first byte of a unit is that of an IDR picture. No later picture refers to an earlier one."""
CODECS = tuple(_IS_RESTART)


class Need(Enum):
    WANTED = "wanted"
    IF_REFERRED_TO = "if referred to"
    NEVER = "never"


def plan_decoding(
    packets: Iterable[av.Packet], codec: str, origin: int, follows: Callable[[int, int], bool]
) -> Iterator[tuple[av.Packet, Need]]:
    """Each packet with the need for its picture.

    Args:
        packets: In the order of decoding.
        codec: One of `CODECS`.
        origin: The timestamp of the file's first picture.
        follows: Takes the timestamps of two pictures in a row, and says whether the second is not wanted.
    """
    latest: list[int] = []
    is_orderly = True
    for group, is_closed in _groups(packets, codec):
        shown = [packet.pts for packet in group if not packet.is_discard]
        stamps = latest + sorted(stamp for stamp in shown if stamp is not None and stamp >= origin)
        # Where timestamps repeat or go back, the reader makes its own times.
        is_orderly &= None not in shown and all(one < other for one, other in pairwise(stamps))
        unwanted = {later for earlier, later in pairwise(stamps) if is_orderly and follows(earlier, later)}
        latest = stamps[-1:]
        wanted = [place for place, packet in enumerate(group) if packet.pts not in unwanted]
        stop = max(wanted, default=-1) + 1 if is_closed else len(group)
        for place, packet in enumerate(group):
            if place >= stop:
                yield packet, Need.NEVER
            # In H.265, a picture that is marked as no reference may be one for a higher layer.
            elif packet.pts in unwanted and codec == "h264":
                yield packet, Need.IF_REFERRED_TO
            else:
                yield packet, Need.WANTED


def _groups(packets: Iterable[av.Packet], codec: str) -> Iterator[tuple[list[av.Packet], bool]]:
    """The packets from one key frame to the next, and whether no later picture refers to them."""
    group: list[av.Packet] = []
    size = 0
    for packet in packets:
        if group and (packet.is_keyframe or len(group) >= _MOST_PACKETS or size >= _MOST_BYTES):
            yield group, packet.is_keyframe and _is_restart(packet, codec)
            group = []
            size = 0
        group.append(packet)
        size += packet.size
    yield group, True


def _is_restart(packet: av.Packet, codec: str) -> bool:
    """A packet is a row of units, each after its length. If it does not add up, it is of another form."""
    content = bytes(packet)
    found = False
    start = 0
    while start + _LENGTH_BYTES < len(content):
        found |= _IS_RESTART[codec](content[start + _LENGTH_BYTES])
        start += _LENGTH_BYTES + int.from_bytes(content[start : start + _LENGTH_BYTES])
    return found and start == len(content)
