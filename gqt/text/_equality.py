"""Whether two JSON values, or two file names, are the same. Python's `==` cannot tell."""

import json
import marshal
import unicodedata
from typing import Any

_encode_sorted = json.JSONEncoder(sort_keys=True).encode


def same(one: object, other: object, *, numbers_by_value: bool = False) -> bool:
    """The order of keys does not count. `1` is `1.0` only with `numbers_by_value`."""
    if one == other and fingerprint(one) == fingerprint(other):
        return True
    if numbers_by_value:
        one, other = json.loads(json.dumps([one, other]), parse_float=_whole_if_possible)
    return _encode_sorted(one) == _encode_sorted(other)


def fingerprint(value: Any) -> bytes:
    """Several times faster than JSON. Version 2 is the last in which sharing leaves no trace."""
    try:
        return marshal.dumps(value, 2)
    except ValueError:
        return json.dumps(value).encode()


def file_name_key(name: str) -> str:
    """Equal for names that Windows or macOS would take for the same file."""
    return unicodedata.normalize("NFKC", name).upper().casefold()


def _whole_if_possible(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number
