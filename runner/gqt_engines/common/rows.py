"""A fixture's rows as Arrow tables. Types come from the schema, never from guessing."""

import base64
import csv
import json
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gqt import Batches, Fixture, GqtError, Location, Record
from gqt.errors import shorten, suggest
from gqt.text import parse_json, read_text
from gqt_engines.common.refused import Place

Schemas = Mapping[str, Any]
"""An Arrow schema for each table. A column of type null takes any value as it is."""

Rows = tuple[str, Any, Place]
"""A table's name, an Arrow table of rows for it, and where each was written."""

_REFUSALS = (pa.ArrowException, ValueError, TypeError, OverflowError)
_TIME = {b"gqt": b"time"}
_TIME_START = r"^(\d{4}-\d\d-\d\d|\d\d:\d\d|-?\d+(\.\d+)?$)"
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


def shape_of(kind: Any) -> str | None:
    """An Arrow type as a shape line spells it, or None if none can."""
    if pa.types.is_list(kind):
        element = shape_of(kind.value_type)
        return element and f"[{element}]"
    if pa.types.is_timestamp(kind):
        return "DateTime"
    return "Date" if pa.types.is_date(kind) else _SHAPES.get(str(kind))


def fixture_rows(fixture: Fixture, schemas: Schemas, *, fill: bool = False) -> Iterator[Rows]:
    """The fixture's files in the order of `schemas`, then its seeds.

    A column that the data leaves out is left out, so that its default applies; with `fill` it is
    null, and each table has one Arrow table for each commit.
    """
    for table, path in fixture.files.items():
        _schema_of(table, schemas, Location(path))
    for table, schema in schemas.items():
        if table in fixture.files:
            for rows, place in read_file(fixture.files[table], schema, fill=fill):
                yield table, rows, place
    yield from record_rows(fixture.batches(), schemas, fill=fill)


def record_rows(batches: Batches, schemas: Schemas, *, fill: bool = False) -> Iterator[Rows]:
    """Seed or generated records, as `fixture_rows` gives them."""
    for batch in batches:
        ordered = sorted(batch, key=lambda record: record.table) if fill else batch
        for table, run in groupby(ordered, key=lambda record: record.table):
            records = list(run)
            if graph := next((r for r in records if r.ends or r.id is not None), None):
                hint = 'write rows as {"type": "<table>", "data": {...}}'
                raise GqtError("only a graph has edges and row ids", graph.at, hint)
            schema = _schema_of(table, schemas, records[0].at)
            for rows, place in _from_records(records, schema, fill):
                yield table, rows, place


def read_file(path: Path, schema: Any, *, fill: bool = False) -> Iterator[tuple[Any, Place]]:
    """The rows of a `.csv`, `.jsonl` or `.parquet` file."""
    if path.suffix.lower() == ".jsonl":
        yield from _from_records(jsonl_records(path), schema, fill)
    elif path.suffix.lower() == ".csv":
        yield _from_csv(path, schema, fill)
    elif path.suffix.lower() == ".parquet":
        yield _from_parquet(path, schema, fill), lambda _: Location(path)
    else:
        hint = "give the rows as .csv, .jsonl or .parquet"
        raise GqtError(f"this engine does not read {path.suffix} data", Location(path), hint)


def jsonl_records(path: Path) -> list[Record]:
    """The lines of a `<table>.jsonl` file, each an object of columns."""
    records = []
    for number, line in enumerate(_lines_text(path).split("\n"), 1):
        if line.strip():
            at = Location(path, number)
            if not line.lstrip().startswith("{") or line.strip() == "{":
                hint = "write a line for each row, with no list around them"
                raise GqtError("a row must be one JSON object on one line", at, hint)
            records.append(Record(path.stem, parse_json(line, at), at))
    return records


def csv_places(path: Path, count: int) -> list[Location]:
    """The places of the first rows that `read_file` gives for a CSV file."""
    places = [at for at, _ in islice(_csv_rows(_lines_text(path), path), 1, count + 1)]
    return places + [Location(path)] * (count - len(places))


def time_as_written(field: Any) -> Any:
    """Mark a field whose times are checked, and then passed on as the text or number they are."""
    return field.with_metadata(_TIME)


def _lines_text(path: Path) -> str:
    text = read_text(path)
    if "\r" in text and "\n" not in text:
        raise GqtError("lines end in CR alone", Location(path, 1), "save the file with LF or CRLF")
    return text


def _schema_of(table: str, schemas: Schemas, at: Location) -> Any:
    if table not in schemas:
        raise GqtError(f"the schema has no table `{table}`", at, suggest(table, schemas))
    return schemas[table]


def _fields(names: Sequence[str], schema: Any, at: Location) -> list[Any]:
    """The schema's field for each name. Letter case counts only where it tells two apart."""
    known = {name.casefold(): name for name in schema.names} | {n: n for n in schema.names}
    found: list[str] = []
    for name in names:
        column = known.get(name) or known.get(name.strip().casefold())
        if column is None:
            raise GqtError(f"the table has no column `{name}`", at, suggest(name, schema.names))
        if column in found:
            raise GqtError(f"the column `{column}` is given twice", at)
        found.append(column)
    return [schema.field(column) for column in found]


def _from_records(records: Sequence[Record], schema: Any, fill: bool) -> list[tuple[Any, Place]]:
    parts: list[tuple[Any, Place]] = []
    for names, run in groupby(records, key=lambda record: tuple(record.data)):
        rows = list(run)
        fields = _fields(names, schema, rows[0].at)
        columns = [[row.data[name] for row in rows] for name in names]
        if not names:
            fields, columns = [schema.field(0)], [[None] * len(rows)]
        place = [row.at for row in rows].__getitem__
        parts.append((_table(fields, columns, _from_json, place, schema, fill), place))
    if fill and parts:
        whole = pa.concat_tables(part for part, _ in parts).combine_chunks()
        return [(whole, lambda row: records[row].at)]
    return parts


def _from_csv(path: Path, schema: Any, fill: bool) -> tuple[Any, Place]:
    from pyarrow import csv as arrow_csv

    text = _lines_text(path)
    header_at, header = next(_csv_rows(text, path), (Location(path), []))
    if len(header) == 1 and (mark := next((m for m in ";\t|" if m in header[0]), None)):
        hint = "save the file with commas between columns, and points in decimals"
        raise GqtError(f"columns are separated by {mark!r}", header_at, hint)
    if not header:
        raise GqtError("the file has no header row", header_at, "name the columns in line 1")
    if not all(map(str.strip, header)):
        hint = "the first row must name each column: delete any title above it, or comma after it"
        raise GqtError("a column has no name", header_at, hint)
    fields = _fields(header, schema, header_at)
    if '"' in text:
        # Arrow takes a quote that is left open to hold all the rows after it.
        deque(_csv_rows(text, path), maxlen=0)
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(text.encode() + b"\n"),
            arrow_csv.ReadOptions(column_names=header, skip_rows=header_at.line),
            arrow_csv.ParseOptions(newlines_in_values=True),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(header, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        odd = (at for at, row in _csv_rows(text, path) if len(row) != len(header))
        hint = "give each row one value for each column, and quote values that hold commas"
        raise GqtError(str(error), next(odd, Location(path)), hint) from None
    # Spreadsheets save an empty row as a row of commas.
    filled = pc.is_valid(pc.coalesce(*table.columns))
    columns = [column.combine_chunks() for column in table.filter(filled).columns]

    def place(row: int) -> Location:
        return csv_places(path, row + 1)[row]

    for name, field, column in zip(header, fields, columns, strict=True):
        is_text = field.type in (pa.string(), pa.null()) and field.metadata != _TIME
        if is_text and name.startswith(" "):
            row = pc.index(pc.starts_with(column, " "), True).as_py()
            if row >= 0:
                cause = f"the space after the comma would be part of the text in `{field.name}`"
                raise GqtError(cause, place(row), "save the file with no space after its commas")
    return _table(fields, columns, _from_text, place, schema, fill), place


def _csv_rows(text: str, path: Path) -> Iterator[tuple[Location, list[str]]]:
    """Rows with their lines, which Arrow's reader does not tell."""
    reader, start = csv.reader((line + "\n" for line in text.split("\n")), strict=True), 1
    limit = csv.field_size_limit(2**31 - 1)
    try:
        for row in reader:
            if any(row):
                yield Location(path, start), row
            start = reader.line_num + 1
    except csv.Error as error:
        hint = 'close each quote at the end of its value, and write a quote within one as ""'
        raise GqtError(f"not valid CSV: {error}", Location(path, start), hint) from None
    finally:
        csv.field_size_limit(limit)


def _from_parquet(path: Path, schema: Any, fill: bool) -> Any:
    from pyarrow import parquet

    at = Location(path)
    try:
        table = parquet.ParquetFile(path).read()
    except (pa.ArrowException, OSError) as error:
        raise GqtError(f"not a readable Parquet file: {error}", at) from None

    def cast(values: Any, kind: Any) -> Any:
        return values if pa.types.is_null(kind) else values.cast(kind)

    fields = _fields(table.column_names, schema, at)
    return _table(fields, table.columns, cast, lambda _: at, schema, fill)


def _table(
    fields: Sequence[Any],
    columns: Sequence[Any],
    convert: Callable[[Any, Any], Any],
    place: Place,
    schema: Any,
    fill: bool,
) -> Any:
    table = pa.table(
        {f.name: _column(f, c, convert, place) for f, c in zip(fields, columns, strict=True)}
    )
    for field in schema if fill else ():
        if field.name not in table.column_names:
            table = table.append_column(field.name, pa.nulls(len(table), field.type))
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count and not schema.field(name).nullable:
            at = place(pc.index(pc.is_null(column), True).as_py())
            raise GqtError(f"`{name}` is NOT NULL, and this row has no value for it", at)
    return table.select(schema.names).cast(schema) if fill else table


def _column(field: Any, values: Any, convert: Callable[[Any, Any], Any], place: Place) -> Any:
    is_time = field.metadata == _TIME

    def converted(some: Any) -> Any:
        return _checked_times(convert(some, field.type)) if is_time else convert(some, field.type)

    try:
        return converted(values)
    except _REFUSALS:
        pass
    # Halve towards the first value that does not convert, to name its line.
    good, bad = 0, len(values)
    while bad - good > 1:
        middle = (good + bad) // 2
        try:
            converted(values[:middle])
            good = middle
        except _REFUSALS:
            bad = middle
    value = values[good].as_py() if hasattr(values[good], "as_py") else values[good]
    shown = shorten(json.dumps(value, ensure_ascii=False, default=str), 80)
    kind = pa.timestamp("us") if is_time else field.type
    cause = f"{shown} does not fit the column `{field.name}` ({kind})"
    raise GqtError(cause, place(good), _spelling(kind))


def _checked_times(values: Any) -> Any:
    """Any other spelling would be stored, and then sort and compare as no time does."""
    if not pa.types.is_string(values.type):
        return values
    values = _trimmed(values)
    if pc.any(pc.invert(pc.match_substring_regex(values, _TIME_START))).as_py():
        raise ValueError(values)
    return values


def _trimmed(texts: Any) -> Any:
    texts = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _spelling(kind: Any) -> str:
    for matches, hint in (
        (pa.types.is_date, "write a date as YYYY-MM-DD"),
        (pa.types.is_timestamp, "write a time as YYYY-MM-DDTHH:MM:SS, with a zone if it has one"),
        (pa.types.is_boolean, "write true or false"),
        (pa.types.is_integer, "write a whole number within the type's range, in plain digits"),
        (pa.types.is_floating, "write a number with a decimal point and no grouping"),
        (pa.types.is_decimal, "write a number with a decimal point, within the type's digits"),
        (pa.types.is_string, "write text in double quotes"),
        (pa.types.is_binary, 'write bytes as "base64:..."'),
    ):
        if matches(kind):
            return hint
    return ""


def _from_text(values: Any, kind: Any) -> Any:
    if pa.types.is_string(kind) or pa.types.is_null(kind):
        return values
    values = _trimmed(values)
    if pa.types.is_nested(kind):
        return _from_json([cell and json.loads(cell) for cell in values.to_pylist()], kind)
    if pa.types.is_binary(kind):
        return _from_json(values.to_pylist(), kind)
    return values.cast(kind)


def _from_json(values: Sequence[Any], kind: Any) -> Any:
    def each(convert: Callable[[Any], Any], to: Any) -> Any:
        return pa.array([None if value is None else convert(value) for value in values], to)

    given = {type(value) for value in values} - {type(None)}
    if pa.types.is_null(kind):
        return pa.array(values)
    if pa.types.is_string(kind) and given & {dict, list}:
        return each(lambda value: value if isinstance(value, str) else json.dumps(value), kind)
    if pa.types.is_binary(kind):
        return each(_bytes, kind)
    if pa.types.is_decimal(kind):
        return each(str, pa.string()).cast(kind)
    if pa.types.is_temporal(kind) and given == {int}:
        # Numbers are days, or milliseconds, since 1970: what the generators can make.
        unit = pa.date32() if pa.types.is_date(kind) else pa.timestamp("ms")
        return pa.array(values, unit).cast(kind)
    if pa.types.is_temporal(kind):
        return pa.array(values, pa.string()).cast(kind)
    if pa.types.is_boolean(kind) and set(values) <= {0, 1, None}:
        return each(bool, kind)
    # Arrow would cut 1.5 to 1, read true as 1, and spread a string over a list.
    if pa.types.is_integer(kind) and (bool in given or float in given):
        return each(_whole, kind)
    if (pa.types.is_floating(kind) and bool in given) or (
        pa.types.is_nested(kind) and str in given
    ):
        raise TypeError(kind)
    return pa.array(values, kind)


def _whole(value: Any) -> int:
    if isinstance(value, bool) or value != int(value):
        raise ValueError(value)
    return int(value)


def _bytes(value: Any) -> bytes:
    if not isinstance(value, str) or not value.startswith("base64:"):
        raise ValueError(value)
    return base64.b64decode(value.removeprefix("base64:"), validate=True)
