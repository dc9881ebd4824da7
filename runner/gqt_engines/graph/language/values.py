"""JSON values as values of a type. A Date is its day count, and a DateTime its milliseconds."""

import base64
import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any

from gqt import StatementError
from gqt.errors import shorten, suggest
from gqt_engines.graph.language.types import FLOATS, INTEGER_RANGES, Type, to_f32

NOW = "__nanograph_now"
"""The parameter that `now()` stands for."""

Values = Mapping[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_DAY = 86_400_000
_MILLISECONDS = range(-719_162 * _DAY, 2_932_897 * _DAY)  # The years 1 to 9999.
_ARROW_NAMES = {"I32": "Int32", "I64": "Int64", "U32": "UInt32", "U64": "UInt64"}


class Unfit(ValueError):
    """A value is not one of its type. The caller knows whose value it is."""


def parse_date(text: str) -> int:
    problem = f"invalid Date literal '{shorten(text)}': a Date is a calendar day (YYYY-MM-DD)"
    if re.match(r"\d{4}-\d\d-\d\d[Tt ]\d", text):
        raise Unfit(f"{problem}; a string with a time of day belongs in a DateTime")
    try:
        return (date.fromisoformat(text) - _EPOCH.date()).days
    except ValueError:
        raise Unfit(problem) from None


def parse_datetime(text: str) -> int:
    problem = f"invalid DateTime literal '{shorten(text)}'"
    if re.search(r"[.,]\d{3}0*[1-9]", text):
        raise Unfit(f"{problem}: a DateTime has millisecond precision")
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Unfit(f"{problem}: write it as YYYY-MM-DDTHH:MM:SS") from None
    return (moment - _EPOCH) // _MILLISECOND


def date_text(days: int) -> str:
    return (_EPOCH.date() + timedelta(days=days)).isoformat()


def datetime_text(milliseconds: int) -> str:
    moment = (_EPOCH + milliseconds * _MILLISECOND).replace(tzinfo=None)
    return moment.isoformat(timespec="milliseconds" if milliseconds % 1000 else "seconds")


def bind(declared: Mapping[str, Type], given: Values) -> dict[str, Any]:
    """A value for each declared parameter, and the time of this invocation."""
    values: dict[str, Any] = {NOW: (datetime.now(UTC) - _EPOCH) // _MILLISECOND}
    for name, kind in declared.items():
        if name not in given and not kind.nullable:
            hint = suggest(name, set(given) - set(declared)) or "give it under `--- params`"
            raise StatementError(f"parameter '{name}' not provided", hint=hint)
        try:
            values[name] = _parameter(given.get(name), kind)
        except Unfit as error:
            raise StatementError(f"params rejected: param '{name}': {error}") from None
    return values


def _parameter(value: Any, kind: Type) -> Any:
    if value is None:
        if not kind.nullable:
            raise Unfit("null is not accepted for non-nullable parameter")
        return None
    if kind.is_list or kind.dimensions:
        return tuple(_parameter(item, Type(kind.element.base)) for item in _items(value, kind))
    if kind.base in INTEGER_RANGES and isinstance(value, str):
        value = int(value) if re.fullmatch(r"[-+]?[0-9]{1,40}", value) else value
    if kind.base in ("Date", "DateTime") and not isinstance(value, str):
        raise Unfit(f"expected {kind.base.lower()} string, got {_shown(value)}")
    if kind.base == "Blob":
        return _text(value, "blob URI string")
    return stored(value, kind)


def stored(value: Any, kind: Type) -> Any:
    """A seed's or an assignment's value as its column holds it."""
    if value is None:
        return None
    if kind.is_list or kind.dimensions:
        items = _items(value, kind)
        if kind.dimensions and None in items:
            raise Unfit("a Vector cannot hold null")
        return [stored(item, kind.element) for item in items]
    if kind.base == "String":
        return _text(value, "string")
    if kind.base in INTEGER_RANGES:
        return _integer(value, kind.base)
    if kind.base in FLOATS:
        return _float(value, kind.base)
    if kind.base == "Bool":
        if not isinstance(value, bool):
            raise Unfit(f"expected boolean, got {_shown(value)}")
        return value
    return _blob(value) if kind.base == "Blob" else _moment(value, kind.base)


def _items(value: Any, kind: Type) -> Any:
    if not isinstance(value, list | tuple):
        raise Unfit(f"expected array for {kind.shape}, got {_shown(value)}")
    if kind.dimensions and len(value) != kind.dimensions:
        raise Unfit(f"expected {kind.dimensions} values for {kind.shape}, got {len(value)}")
    return value


def _text(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise Unfit(f"expected {what}, got {_shown(value)}")
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise Unfit(f"{_shown(value)} holds half of a surrogate pair")
    return value


def _integer(value: Any, base: str) -> int:
    unsigned = base.startswith("U")
    if type(value) is not int or (unsigned and value < 0):
        raise Unfit(f"expected {'unsigned ' * unsigned}integer, got {_shown(value)}")
    if value not in INTEGER_RANGES[base]:
        raise Unfit(f"value {value} exceeds {base} (exceeds {_ARROW_NAMES[base]} range)")
    return value


def _float(value: Any, base: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Unfit(f"expected float, got {_shown(value)}")
    try:
        number = to_f32(float(value)) if base == "F32" else float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise Unfit(f"value {_shown(value)} exceeds {base} range")
    return number


def _moment(value: Any, base: str) -> int:
    if isinstance(value, str):
        return parse_date(value) if base == "Date" else parse_datetime(value)
    if type(value) is not int or value * (_DAY if base == "Date" else 1) not in _MILLISECONDS:
        raise Unfit(f"invalid {base} value {_shown(value)}")
    return value


def _blob(value: Any) -> bytes:
    if isinstance(value, str) and value.startswith("base64:"):
        try:
            return base64.b64decode(value.removeprefix("base64:"), validate=True)
        except ValueError:
            pass
    raise Unfit(f'expected a Blob written as "base64:...", got {_shown(value)}')


def _shown(value: Any) -> str:
    return shorten(json.dumps(value, default=str), 80)
