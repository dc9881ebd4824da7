"""A fixture's rows, column by column. Types come from the schema, never from guessing."""

import csv
import io
import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from gqt import Batches, Fixture, GqtError, Location, Record
from gqt.errors import shorten, suggest
from gqt.installation import install_hint
from gqt.text import LongFloat, parse_json, read_text
from gqt_engines.common.values import Field, Values

Schemas = Mapping[str, Sequence[Field]]
Locator = Callable[[int], Location]
"""Gives the file and line of a row, by its number."""

_QUOTED = re.compile(r'(?<![^,\n])"[^"]*(?:""[^"]*)*"')
# Python's reader gives the same for `""`, which is text, and for nothing, which is null. So the
# first is filled with half a surrogate pair, which no decoded file holds.
_EMPTY_TEXT = "\ud800"
_BLANKS = {"": None, _EMPTY_TEXT: ""}
_HINTS = {
    "date": "write a date as YYYY-MM-DD",
    "timestamp": "write a time as YYYY-MM-DDTHH:MM:SS, with a zone if it has one",
    "bool": "write true or false",
    "u?int": "write a whole number within the type's range, in plain digits",
    "double|(half)?float": "write a number with a decimal point and no grouping",
    "decimal": "write a number with a decimal point, within the type's digits",
    "string$": "write text in double quotes",
    "binary$": 'write bytes as "base64:...", or in hexadecimal after \\x',
}


@dataclass(frozen=True, slots=True)
class TableRows:
    """Rows for one table. A column that the data leaves out is absent, so its default applies."""

    table: str
    columns: Mapping[str, Values]
    locate: Locator

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def tuples(self) -> Iterator[tuple[object, ...]]:
        return zip(*self.columns.values(), strict=True)

    def between(self, start: int, end: int) -> "TableRows":
        columns = {name: values[start:end] for name, values in self.columns.items()}
        return replace(self, columns=columns, locate=lambda row: self.locate(start + row))


def fixture_rows(fixture: Fixture, schemas: Schemas) -> Iterator[TableRows]:
    """The fixture's files, then its seeds."""
    for table, path in data_files(fixture, schemas):
        yield from file_rows(table, path, schemas[table])
    yield from record_rows(fixture.batches(), schemas)


def data_files(fixture: Fixture, schemas: Schemas) -> list[tuple[str, Path]]:
    """Each table that has a file, in the order of `schemas`."""
    for table, path in fixture.files.items():
        _schema_of(table, schemas, Location(path))
    return [(table, fixture.files[table]) for table in schemas if table in fixture.files]


def record_rows(batches: Batches, schemas: Schemas) -> Iterator[TableRows]:
    """Seed or generated records."""
    for batch in batches:
        for table, run in groupby(batch, key=lambda record: record.table):
            records = list(run)
            if graph := next((r for r in records if r.ends or r.id is not None), None):
                hint = 'write rows as {"type": "<table>", "data": {...}}'
                raise GqtError("only a graph has edges and row ids", graph.at, hint)
            yield from _from_records(table, records, _schema_of(table, schemas, records[0].at))


def file_rows(table: str, path: Path, schema: Sequence[Field]) -> list[TableRows]:
    if path.suffix.lower() == ".jsonl":
        return list(_from_records(table, jsonl_records(path), schema))
    if path.suffix.lower() == ".csv":
        return [_from_csv(table, path, schema)]
    if path.suffix.lower() == ".parquet":
        return [_from_parquet(table, path, schema)]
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
            records.append(Record(path.stem, parse_json(line, at, exact=True), at))
    return records


def _lines_text(path: Path) -> str:
    text = read_text(path)
    if "\r" in text and "\n" not in text:
        raise GqtError("lines end in CR alone", Location(path, 1), "save the file with LF or CRLF")
    return text


def _schema_of(table: str, schemas: Schemas, at: Location) -> Sequence[Field]:
    if table not in schemas:
        raise GqtError(f"the schema has no table `{table}`", at, suggest(table, schemas))
    return schemas[table]


def _fields(names: Sequence[str], schema: Sequence[Field], at: Location) -> list[Field]:
    """The schema's field for each name. Letter case counts only where it tells two apart."""
    exact = {field.name: field for field in schema}
    known = {name.casefold(): field for name, field in exact.items()} | exact
    found: dict[str, Field] = {}
    for name in names:
        field = known.get(name) or known.get(name.strip().casefold())
        if field is None:
            raise GqtError(f"the table has no column `{name}`", at, suggest(name, exact))
        if field.name in found:
            raise GqtError(f"the column `{field.name}` is given twice", at)
        found[field.name] = field
    return list(found.values())


def _from_records(
    table: str, records: Sequence[Record], schema: Sequence[Field]
) -> Iterator[TableRows]:
    for names, run in groupby(records, key=lambda record: tuple(record.data)):
        rows = list(run)
        fields = _fields(names, schema, rows[0].at) or schema[:1]
        columns = [[row.data[name] for row in rows] for name in names] or [[None] * len(rows)]
        locate = [row.at for row in rows].__getitem__
        yield _typed(table, fields, columns, lambda field: field.from_json, locate)


def _from_csv(table: str, path: Path, schema: Sequence[Field]) -> TableRows:
    text = _csv_text(path)
    # The header is checked first, since a wrong separator makes nonsense of the rest.
    header_line, header = next(
        ((line, row) for line, row in _numbered_rows(text, path) if set(row) - _BLANKS.keys()),
        (0, []),
    )
    header = [name.replace(_EMPTY_TEXT, "") for name in header]
    _check_header(header, Location(path, header_line))
    fields = _fields(header, schema, Location(path, header_line))
    width = len(fields)
    # In a file of one column, an empty line is how a null is written.
    empty_is_null = width == 1 and not (fields[0].required or fields[0].never_null)
    lines: list[int] = []
    cells: list[str] = []
    for line, row in _numbered_rows(text, path):
        if line <= header_line:
            continue
        if row and len(row) != width:
            if len(row) == 1 and row[0].isspace():
                continue
            cause = f"CSV parse error: Expected {width} columns, got {len(row)}"
            hint = "give each row one value for each column, and quote values that hold commas"
            raise GqtError(cause, Location(path, line), hint)
        # Spreadsheets save an empty row as a row of commas.
        if any(row) or empty_is_null:
            lines.append(line)
            # One flat list: the garbage collector would keep walking a list for each row.
            cells += row or [""]

    def locate(row: int) -> Location:
        return Location(path, lines[row])

    columns = [_with_nulls(cells[number::width]) for number in range(width)]
    for name, field, column in zip(header, fields, columns, strict=True):
        if name.startswith(" ") and field.type in ("string", "null") and not field.time_as_written:
            for number in (n for n, cell in enumerate(column) if cell and cell.startswith(" ")):
                cause = f"the space after the comma would be part of the text in `{field.name}`"
                hint = "save the file with no space after its commas"
                raise GqtError(cause, locate(number), hint)
    return _typed(table, fields, columns, lambda field: field.from_text, locate)


def _check_header(header: Sequence[str], at: Location) -> None:
    if len(header) == 1 and (mark := next((m for m in ";\t|" if m in header[0]), None)):
        hint = "save the file with commas between columns, and points in decimals"
        raise GqtError(f"columns are separated by {mark!r}", at, hint)
    if not header:
        raise GqtError("the file has no header row", at, "name the columns in line 1")
    if not all(map(str.strip, header)):
        hint = "the first row must name each column: delete any title above it, or comma after it"
        raise GqtError("a column has no name", at, hint)


def _csv_text(path: Path) -> str:
    text = _lines_text(path)
    if '""' in text:
        return _QUOTED.sub(lambda cell: f'"{_EMPTY_TEXT}"' if cell[0] == '""' else cell[0], text)
    # With no quotes for it to be within, a stray CR can only end a row.
    return text if '"' in text else re.sub(r"\r(?=[^\r\n])", "\n", text)


def _numbered_rows(text: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it begins."""
    reader, start = csv.reader(io.StringIO(text), strict=True), 1
    limit = csv.field_size_limit(2**31 - 1)
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        hint = 'close each quote at the end of its value, and write a quote within one as ""'
        raise GqtError(f"not valid CSV: {error}", Location(path, start), hint) from None
    finally:
        csv.field_size_limit(limit)


def _with_nulls(cells: list[str]) -> Values:
    return list(map(_BLANKS.get, cells, cells)) if "" in cells or _EMPTY_TEXT in cells else cells


def _from_parquet(table: str, path: Path, schema: Sequence[Field]) -> TableRows:
    at = Location(path)
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError:
        hint = f"{install_hint('parquet')}, or give the rows as .csv or .jsonl"
        raise GqtError("reading Parquet needs pyarrow", at, hint) from None
    try:
        read = parquet.ParquetFile(path).read()
    except (pa.ArrowException, OSError) as error:
        raise GqtError(f"not a readable Parquet file: {error}", at) from None
    fields = _fields(read.column_names, schema, at)
    return _typed(table, fields, read.columns, lambda field: field.from_arrow, lambda _: at)


def _typed(
    table: str,
    fields: Sequence[Field],
    columns: Sequence[Values],
    converter: Callable[[Field], Callable[[Values], Values]],
    locate: Locator,
) -> TableRows:
    typed = {
        field.name: _column(field, values, converter(field), locate)
        for field, values in zip(fields, columns, strict=True)
    }
    for field in fields:
        if field.required and (row := field.first_null(typed[field.name])) is not None:
            cause = f"`{field.name}` is NOT NULL, and this row has no value for it"
            raise GqtError(cause, locate(row))
    return TableRows(table, typed, locate)


def _column(
    field: Field, values: Values, convert: Callable[[Values], Values], locate: Locator
) -> Values:
    def converted(some: Values) -> Values | None:
        try:
            return convert(some)
        # The last is Arrow's, for two types that it has no cast between.
        except (ValueError, TypeError, OverflowError, NotImplementedError):
            return None

    if (whole := converted(values)) is not None:
        return whole
    row = bisect_left(
        range(len(values) - 1), True, key=lambda n: converted(values[: n + 1]) is None
    )
    value = values[row].as_py() if hasattr(values[row], "as_py") else values[row]
    written = json.dumps(value, ensure_ascii=False, default=str)
    shown = shorten(str(value) if isinstance(value, LongFloat) else written, 80)
    kind = "timestamp[us]" if field.time_as_written else field.type
    hint = next((hint for start, hint in _HINTS.items() if re.match(start, kind)), "")
    raise GqtError(f"{shown} does not fit the column `{field.name}` ({kind})", locate(row), hint)
