"""Making an empty B-tree as high as production's. Each level adds to the cost of every probe.

The planner reads the height from the index's first page, and may walk down to look for a value.
"""

import struct
from pathlib import Path

PAGE_ROOM = 8152
"""The bytes of a page that entries may take."""

_PAGE = 8192
_SPECIAL = _PAGE - 16
_LAYOUT_VERSION = 4
_LEAF, _ROOT, _PIVOT = 1, 2, 0x2000
_WIDEST_ENTRY = 2704


def height_of(pages: float, entry: int) -> int:
    """An estimate, since only a superuser could read it. Inner pages are 70% full."""
    children, below = PAGE_ROOM / min(entry, _WIDEST_ENTRY), pages - 1
    height = int(below > 1)
    while below > children:
        below, height = below / (0.7 * children), height + 1
    return height


def raise_empty_index(path: Path, height: int) -> None:
    """Adds a page for each level. The server must not have read the file since it made it."""
    first = bytearray(path.read_bytes())
    if height and len(first) == _PAGE:
        # The root and its level, and then the same for the root that searches begin at.
        struct.pack_into("=4I", first, 32, 1, height, 1, height)
        levels = (_page(level, height) for level in range(height, -1, -1))
        path.write_bytes(b"".join([first, *levels]))


def _page(level: int, height: int) -> bytes:
    """An empty leaf, or an inner page whose one entry has no key and leads to the next page."""
    page = bytearray(_PAGE)
    lower, upper = (28, _SPECIAL - 8) if level else (24, _SPECIAL)
    struct.pack_into("=4H", page, 12, lower, upper, _SPECIAL, _PAGE | _LAYOUT_VERSION)
    if level:
        struct.pack_into("=I", page, 24, upper | 1 << 15 | 8 << 17)
        struct.pack_into("=4H", page, upper, 0, height - level + 2, 0, 8 | _PIVOT)
    flags = _LEAF if level == 0 else _ROOT if level == height else 0
    struct.pack_into("=IH", page, _SPECIAL + 8, level, flags)
    return bytes(page)
