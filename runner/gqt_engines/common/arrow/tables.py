"""A fixture's rows as Arrow arrays, for the engines that take those."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gqt import Batches, Fixture, GqtError, Location
from gqt.text import LongFloat, exact_number
from gqt_engines.common import (
    Field,
    Locator,
    TableRows,
    Values,
    as_text,
    checked_times,
    data_files,
    decoded_bytes,
    file_rows,
    record_rows,
    whole_number,
)

_TIME = {b"gqt": b"time"}
_SHAPES = {
    "bool": "Bool",
    "int32": "I32",
    "int64": "I64",
    "uint32": "U32",
    "uint64": "U64",
    "float": "F32",
    "double": "F64",
    "string": "String",
    "large_string": "String",
    "string_view": "String",
}


@dataclass(frozen=True)
class _ArrowField(Field):
    """A column of any type that Arrow has."""

    kind: pa.DataType = None

    def from_text(self, values: Values) -> pa.Array:
        return self._converted(
            values, lambda texts: _from_text(pa.array(texts, pa.string()), self.kind)
        )

    def from_json(self, values: Values) -> pa.Array:
        return self._converted(values, lambda some: _from_json(some, self.kind))

    def from_arrow(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        return self._checked(values if pa.types.is_null(self.kind) else values.cast(self.kind))

    def first_null(self, values: pa.Array) -> int | None:
        return pc.index(pc.is_null(values), True).as_py() if values.null_count else None

    def _converted(self, values: Values, convert: Callable[[Values], pa.Array]) -> pa.Array:
        if not (self.psql_times and ("infinity" in values or "-infinity" in values)):
            return self._checked(convert(values))
        # DuckDB keeps the infinities as the largest number of each sign.
        largest = 2 ** (self.kind.bit_width - 1) - 1
        ends = [{"infinity": largest, "-infinity": -largest}.get(value) for value in values]
        finite = [None if end else value for value, end in zip(values, ends, strict=True)]
        return pc.coalesce(convert(finite), pa.array(ends, self.kind))

    def _checked(self, values: pa.Array) -> pa.Array:
        if self.time_as_written and pa.types.is_string(values.type):
            return pa.array(checked_times(values.to_pylist()), pa.string())
        return values


def fields_of(schema: pa.Schema, *, infinities: bool = False) -> list[Field]:
    """Fields whose values come as Arrow arrays."""
    return [
        _ArrowField(
            field.name,
            str(field.type),
            required=not field.nullable,
            time_as_written=field.metadata == _TIME,
            psql_times=infinities and str(field.type).startswith(("date32", "timestamp[us")),
            kind=field.type,
        )
        for field in schema
    ]


def time_as_written(field: pa.Field) -> pa.Field:
    """Mark a field whose times are checked, and then passed on as the text or number they are."""
    return field.with_metadata(_TIME)


def shape_of(kind: pa.DataType) -> str | None:
    """An Arrow type as a shape line spells it, or None if none can."""
    if pa.types.is_list(kind):
        element = shape_of(kind.value_type)
        return element and f"[{element}]"
    if pa.types.is_timestamp(kind):
        return "DateTime"
    return "Date" if pa.types.is_date(kind) else _SHAPES.get(str(kind))


def fixture_tables(fixture: Fixture, schemas: Mapping[str, pa.Schema]) -> Iterator[TableRows]:
    """As `fixture_rows`, but whole: every column, and one part for each table and commit."""
    fields = {table: fields_of(schema) for table, schema in schemas.items()}
    for table, path in data_files(fixture, fields):
        if parts := file_rows(table, path, fields[table]):
            yield _whole(parts, schemas[table])
    yield from record_tables(fixture.batches(), schemas)


def record_tables(batches: Batches, schemas: Mapping[str, pa.Schema]) -> Iterator[TableRows]:
    """As `record_rows`, but whole."""
    fields = {table: fields_of(schema) for table, schema in schemas.items()}
    for batch in batches:
        parts = record_rows([sorted(batch, key=lambda record: record.table)], fields)
        for table, run in groupby(parts, key=lambda rows: rows.table):
            yield _whole(list(run), schemas[table])


def read_file(path: Path, schema: pa.Schema) -> tuple[pa.Table, Locator]:
    """The rows of a `.csv` or `.parquet` file, whole."""
    rows = _whole(file_rows(path.stem, path, fields_of(schema)), schema)
    return pa.table(rows.columns, schema), rows.locate


def _whole(parts: Sequence[TableRows], schema: pa.Schema) -> TableRows:
    tables = []
    for part in parts:
        absent = [field for field in schema if field.name not in part.columns]
        for field in (field for field in absent if len(part) and not field.nullable):
            cause = f"`{field.name}` is NOT NULL, and this row has no value for it"
            raise GqtError(cause, part.locate(0))
        nulls = {field.name: pa.nulls(len(part), field.type) for field in absent}
        tables.append(pa.table({**part.columns, **nulls}, schema))
    whole = pa.concat_tables(tables).combine_chunks() if len(tables) > 1 else tables[0]

    def locate(row: int) -> Location:
        for part in parts:
            if row < len(part):
                break
            row -= len(part)
        return part.locate(row)

    return TableRows(parts[0].table, dict(zip(schema.names, whole.columns, strict=True)), locate)


def _from_text(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_string(kind) or pa.types.is_null(kind):
        return values
    values = pc.utf8_trim_whitespace(values)
    values = pc.if_else(pc.equal(values, ""), None, values)
    if pa.types.is_nested(kind):
        cells = [cell and json.loads(cell, parse_float=exact_number) for cell in values.to_pylist()]
        return _from_json(cells, kind)
    if pa.types.is_binary(kind):
        return _from_json(values.to_pylist(), kind)
    if pa.types.is_boolean(kind):
        for letter, word in (("t", "true"), ("f", "false")):
            values = pc.if_else(pc.equal(pc.utf8_lower(values), letter), word, values)
    return values.cast(kind)


def _from_json(values: Values, kind: pa.DataType) -> pa.Array:
    def each(convert: Callable[..., object], to: pa.DataType) -> pa.Array:
        return pa.array([None if value is None else convert(value) for value in values], to)

    given = {type(value) for value in values} - {type(None)}
    if pa.types.is_null(kind):
        return pa.array(values)
    if pa.types.is_string(kind) and given & {dict, list}:
        return each(as_text, kind)
    if pa.types.is_binary(kind):
        return each(decoded_bytes, kind)
    if pa.types.is_decimal(kind):
        return each(lambda value: _decimal_text(value, kind.scale), pa.string()).cast(kind)
    if pa.types.is_list(kind) and pa.types.is_decimal(kind.value_type) and given == {list}:
        return each(lambda items: _from_json(items, kind.value_type).to_pylist(), kind)
    if pa.types.is_temporal(kind) and given == {int}:
        # Numbers are days, or milliseconds, since 1970: what the generators can make.
        unit = pa.date32() if pa.types.is_date(kind) else pa.timestamp("ms")
        return pa.array(values, unit).cast(kind)
    if pa.types.is_temporal(kind):
        return pa.array(values, pa.string()).cast(kind)
    if pa.types.is_boolean(kind) and set(values) <= {0, 1, None}:
        return each(bool, kind)
    # Arrow would cut 1.5 to 1, read true as 1, and spread a string over a list.
    if pa.types.is_integer(kind) and given & {bool, float, LongFloat}:
        return each(whole_number, kind)
    if (pa.types.is_floating(kind) and bool in given) or (
        pa.types.is_nested(kind) and str in given
    ):
        raise TypeError(kind)
    return pa.array(values, kind)


def _decimal_text(value: object, scale: int) -> str:
    """Some programs print 0.1 as 0.10000000000000001, which Arrow would refuse to round."""
    if isinstance(value, LongFloat):
        short = repr(float(value))
        if abs(Decimal(short) - Decimal(value.written)).scaleb(scale) * 2 < 1:
            return short
    return str(value)
