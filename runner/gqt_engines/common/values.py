"""A column's values as its type, without Arrow. `arrow` accepts the same spellings."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Any

from gqt.text import LongFloat, exact_json, exact_number

if TYPE_CHECKING:
    import pyarrow as pa

Values = Sequence[Any]
"""The cells of one column."""

_ZONED = "timestamp[us, tz=UTC]"
_DAY = r"\d{4}-\d\d-\d\d"
_HOUR = r"[ T](?!24)\d\d(:\d\d(:\d\d(\.\d{1,6})?)?)?"
# Python's own parsers take more than these, such as `1_000` and `2024-W01-1`.
_SPELLINGS = {
    "int": r"-?\d+|0[xX][\da-fA-F]+",
    "double": r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)",
    "bool": r"(?i)true|false|t|f|0|1",
    "date32[day]": _DAY,
    "timestamp[us]": rf"{_DAY}({_HOUR})?",
    _ZONED: rf"{_DAY}{_HOUR}(Z|[+-]\d\d(:?[0-5]\d)?)",
}
# What psql writes for the times that Python cannot hold, or that had an offset in seconds.
_PSQL_TIME = re.compile(
    rf"-?infinity|\d{{4,}}-\d\d-\d\d( [\d:.+-]+)? BC|\d+{_DAY}( [\d:.+-]+)?"
    rf"|{_DAY} [\d:.]+[+-]\d\d:\d\d:\d\d"
)
_WRITTEN_TIME = re.compile(
    rf"(?P<day>{_DAY})(?!\d)(?:[ T]+(?P<clock>\d+:[\d:]+))?"
    r"|(?P<alone>\d\d:\d\d[\d:]*)|-?\d+(\.\d+)?$",
    re.ASCII,
)
_CLOCK = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:([0-5]\d|60))?|24:00(:00)?")


@dataclass(frozen=True)
class Field:
    """A column to be loaded. Its methods raise ValueError, TypeError or OverflowError."""

    name: str
    type: str = "null"
    """As Arrow spells it: int16, int32, int64, double, bool, string, binary, date32[day],
    timestamp[us] or timestamp[us, tz=UTC]. A column of type null takes any value as it is."""
    required: bool = False
    time_as_written: bool = False
    """Whether it holds times that are checked, and then passed on as the text or number given."""
    never_null: bool = False
    """Whether it holds no null, though it is not `required`: the engine may fill one in."""
    exact: bool = False
    """Whether a number that a float would round is passed on as a `Decimal`."""
    psql_times: bool = False
    """Whether the engine itself reads such times as `infinity`."""

    def from_text(self, values: Values) -> Values:
        if self.type in ("string", "null"):
            return checked_times(values) if self.time_as_written else values
        if self.type == "binary":
            return self.from_json(_trimmed(values))
        return self._parsed(_trimmed(values))

    def from_json(self, values: Values) -> Values:
        given = _types_of(values)
        if self.exact and any(map(_is_long, values)):
            if self.type == "double" and not given <= {int, float}:
                raise TypeError(given)
            return _each(_with_decimals, values)
        if self.time_as_written:
            return checked_times(_of_one_type(values))
        if self.type == "null":
            return _of_one_type(values)
        if self.type == "string" and (given & {dict, list} or given <= {str}):
            return _each(as_text, values)
        if self.type == "binary":
            return _each(decoded_bytes, values)
        if self.type == "bool" and set(values) <= {0, 1, None}:
            return _each(bool, values)
        if self.type == "double" and given <= {int, float}:
            return _each(_exact_float, values)
        if self.type.startswith("int"):
            return _each(lambda value: _within(whole_number(value), int(self.type[3:])), values)
        if self.type.startswith(("date", "timestamp")):
            return _each(self._since_1970, values) if given == {int} else self._parsed(values)
        raise TypeError(self.type)

    def from_arrow(self, values: "pa.ChunkedArray") -> Values:
        import pyarrow as pa

        if self.type == "null":
            return checked_times(values.to_pylist()) if self.time_as_written else values.to_pylist()
        if self.exact and (pa.types.is_decimal(values.type) or pa.types.is_integer(values.type)):
            return _each(Decimal, values.to_pylist())
        kind = pa.timestamp("us", "UTC") if self.type == _ZONED else pa.type_for_alias(self.type)
        return list(values.cast(kind).to_pylist())

    def first_null(self, values: Values) -> int | None:
        return values.index(None) if None in values else None

    def _parsed(self, texts: Values) -> Values:
        kind = "int" if self.type.startswith("int") else self.type
        distinct = set(texts) - {None}
        if kind == "int" and (digits := "".join(distinct)).isascii() and digits.isdigit():
            # Most columns are such, and need no call of ours for each cell.
            numbers = _each(int, texts)
            _within(max(filter(None, numbers), default=0), int(self.type[3:]))
            return numbers
        as_written = set(filter(_PSQL_TIME.fullmatch, distinct)) if self.psql_times else set()
        distinct -= as_written
        if not all(map(re.compile(_SPELLINGS[kind], re.ASCII).fullmatch, distinct)):
            raise ValueError(kind)
        parsers: dict[str, Callable[[str], object]] = {
            "int": self._integer,
            "double": _exactly if self.exact else float,
            "bool": lambda text: text.lower() in ("true", "t", "1"),
            "date32[day]": date.fromisoformat,
            "timestamp[us]": datetime.fromisoformat,
            _ZONED: lambda text: datetime.fromisoformat(text).astimezone(UTC),
        }
        parsed = dict(zip(distinct, map(parsers[kind], distinct), strict=True))
        return list(map(parsed.get, texts, texts))

    def _integer(self, text: str) -> int:
        bits = int(self.type[3:])
        if text[:2].lower() == "0x":
            return int.from_bytes(int(text, 16).to_bytes(bits // 8), signed=True)
        return _within(int(text), bits)

    def _since_1970(self, number: int) -> date:
        """Days, or milliseconds: what the generators can make."""
        if self.type.startswith("date"):
            return date(1970, 1, 1) + timedelta(days=number)
        zone = UTC if self.type == _ZONED else None
        return datetime(1970, 1, 1, tzinfo=zone) + timedelta(milliseconds=number)


def checked_times(values: Values) -> Values:
    """Any other spelling would be stored, and then sort and compare as no time does."""
    if not any(isinstance(value, str) for value in values):
        return values
    texts = _trimmed(values)
    for text in set(texts) - {None}:
        found = _WRITTEN_TIME.match(text)
        if not found or not _CLOCK.fullmatch(found["clock"] or found["alone"] or "00:00"):
            raise ValueError("not a time")
        if day := found["day"]:
            # SQLite has a year 0, whose calendar is that of 2000.
            date.fromisoformat(day.replace("0000-", "2000-"))
    return texts


def whole_number(value: float) -> int:
    number = _with_decimals(value) if isinstance(value, LongFloat) else value
    if isinstance(number, bool) or number != int(number):
        raise ValueError(value)
    return int(number)


def decoded_bytes(value: object) -> bytes:
    if isinstance(value, str) and value.startswith("\\x"):
        return bytes.fromhex(value[2:])
    if not isinstance(value, str) or not value.startswith("base64:"):
        raise ValueError(value)
    return base64.b64decode(value.removeprefix("base64:"), validate=True)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else exact_json(value)


def _types_of(values: Values) -> set[type]:
    return {float if kind is LongFloat else kind for kind in set(map(type, values))} - {type(None)}


def _is_long(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_is_long, value))
    return isinstance(value, LongFloat) or (isinstance(value, int) and abs(value) > 2**53)


def _with_decimals(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_decimals(item) for item in value]
    return Decimal(str(value)) if type(value) in (int, float, LongFloat) else value


def _exactly(text: str) -> float | Decimal:
    number = exact_number(text)
    return Decimal(text) if isinstance(number, LongFloat) or 2**53 < abs(number) < 2**63 else number


def _each(convert: Callable[..., object], values: Values) -> Values:
    return [None if value is None else convert(value) for value in values]


def _trimmed(texts: Values) -> Values:
    return [(text and text.strip()) or None for text in texts]


def _within(number: int, bits: int) -> int:
    if not -(1 << bits - 1) <= number < 1 << bits - 1:
        raise OverflowError(number)
    return number


def _exact_float(number: float) -> float:
    if isinstance(number, int) and abs(number) > 2**53:
        raise OverflowError(number)
    return float(number)


def _of_one_type(values: Values) -> Values:
    """Whole numbers among fractions become fractions, and objects get each other's keys."""
    given = _types_of(values)
    if given == {int, float}:
        return _each(lambda value: _exact_float(value) if type(value) is int else value, values)
    if len(given) > 1:
        raise TypeError(given)
    if given == {list}:
        items = iter(_of_one_type([item for value in values for item in value or ()]))
        return _each(lambda value: list(islice(items, len(value))), values)
    if given == {dict}:
        objects = [value for value in values if value is not None]
        keys = dict.fromkeys(key for value in objects for key in value)
        members = {key: iter(_of_one_type([one.get(key) for one in objects])) for key in keys}
        return _each(lambda _: {key: next(members[key]) for key in keys}, values)
    return _each(lambda value: _within(value, 64), values) if given == {int} else values
