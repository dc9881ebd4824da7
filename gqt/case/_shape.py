"""`expect shape`: the names and types of a result's columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from gqt.case._sections import content_lines
from gqt.engine import Result
from gqt.errors import GqtError, suggest
from gqt.text import Source

_SCALARS = ["String", "Bool", "I32", "I64", "U32", "U64", "F32", "F64", "Date", "DateTime"]
_TYPE = re.compile(
    rf"\[(?:{'|'.join(_SCALARS)})\]|Vector\(\d+\)|edge [A-Z]\w*(?:\|[A-Z]\w*)*|(?!Blob$)[A-Z]\w*"
)


@dataclass(frozen=True, slots=True)
class ShapeLine:
    name: str
    type: str
    nullable: bool

    def __str__(self) -> str:
        return f"{self.name}: {self.type}{'?' if self.nullable else ''}"


def shape_lines(body: Source) -> list[ShapeLine]:
    lines = []
    for line in content_lines(body):
        name, _, written = (part.strip() for part in line.text.rpartition(":"))
        if not name:
            raise GqtError("expected `name: Type`", line.at, "write one line for each column")
        kind = written.removesuffix("?")
        if not _TYPE.fullmatch(kind):
            raise GqtError(f"unknown type `{kind}`", line.at, suggest(kind, _SCALARS))
        lines.append(ShapeLine(name, kind, written.endswith("?")))
    return lines


def shape_of(result: Result) -> list[ShapeLine]:
    """The result's shape, with `?` where a null came back. An unknown type is empty."""
    rows = result.rows or ()
    return [
        ShapeLine(column.name, column.type or "", any(row[position] is None for row in rows))
        for position, column in enumerate(result.columns)
    ]


def shape_differences(expected: list[ShapeLine], result: Result) -> Iterator[str]:
    found = shape_of(result)
    if len(expected) != len(found):
        yield f"expected {len(expected)} columns, found {len(found)}:"
        yield from (f"  {line}" for line in found)
        return
    for wanted, actual in zip(expected, found, strict=True):
        if wanted.name == actual.name and not actual.type:
            yield f"cannot judge `{wanted}`: the engine gives no type for this column"
        elif (wanted.name, wanted.type) != (actual.name, actual.type):
            yield f"expected `{wanted}`, found `{actual}`"
        elif actual.nullable and not wanted.nullable:
            yield f"`{wanted.name}` has nulls; write `{actual}` to allow them"
