"""Numbers in a fixture that have more digits than a float holds."""

import json
from decimal import Decimal


class LongFloat(float):
    """To an engine that knows no better it is a float. Its `str` has every digit."""

    written: str

    def __repr__(self) -> str:
        return self.written


def exact_number(text: str) -> float:
    """A plain float, unless that would lose digits."""
    number = float(text)
    # Any 15 digits survive, and a long exponent is more than `Decimal` takes.
    if len(text) <= 15 or not 0 < abs(number) < 1e308 or Decimal(text) == Decimal(repr(number)):
        return number
    long = LongFloat(text)
    long.written = text
    return long


def exact_json(value: object) -> str:
    """As `json.dumps`, which would write a `LongFloat` as a float."""
    if isinstance(value, dict):
        members = (f"{json.dumps(key)}: {exact_json(item)}" for key, item in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(exact_json, value)) + "]"
    return value.written if isinstance(value, LongFloat) else json.dumps(value)
