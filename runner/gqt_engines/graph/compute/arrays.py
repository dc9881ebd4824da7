"""GQ types as Arrow types, and small operations that Arrow lacks."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from gqt_engines.graph.language.types import EXACT, Type

Array: TypeAlias = pa.Array | pa.ChunkedArray
Table: TypeAlias = pa.Table

_SCALARS = {
    "String": pa.string(),
    "Bool": pa.bool_(),
    "I32": pa.int32(),
    "I64": pa.int64(),
    "U32": pa.uint32(),
    "U64": pa.uint64(),
    "F32": pa.float32(),
    "F64": pa.float64(),
    "Date": pa.date32(),
    "DateTime": pa.timestamp("ms"),
    "Blob": pa.large_binary(),
    EXACT: pa.decimal128(20, 0),
}


def arrow_type(kind: Type) -> Any:
    if kind.dimensions:
        return pa.list_(pa.float32(), kind.dimensions)
    return pa.list_(_SCALARS[kind.base]) if kind.is_list else _SCALARS[kind.base]


def arrow_schema(columns: Mapping[str, Type]) -> Any:
    return pa.schema(pa.field(name, arrow_type(k), k.nullable) for name, k in columns.items())


def flat(column: Array) -> Array:
    """A column in one piece."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def row_numbers(count: int) -> Array:
    return pa.arange(0, count)


def repeated(value: Any, count: int) -> Array:
    # Arrow cannot repeat a vector no times.
    return pa.repeat(value, max(1, count))[:count]


def beside(*tables: Table) -> Table:
    """The columns of tables that have equally many rows."""
    return pa.table({name: table[name] for table in tables for name in table.column_names})


def among(values: Array, others: Array) -> Array:
    """Which values are among the others. It hashes only the shorter side."""
    if len(others) > len(values):
        others = others.filter(pc.is_in(others, flat(values)))
    return pc.is_in(values, flat(others))


def orderable(column: Array) -> Array:
    """A column that sorts and groups as this one should. Arrow can do neither with lists."""
    if not pa.types.is_nested(column.type):
        return column
    lists = [
        None if cell is None else tuple((item is not None, item) for item in cell)
        for cell in column.to_pylist()
    ]
    ranks = {cell: rank for rank, cell in enumerate(sorted({c for c in lists if c is not None}))}
    return pa.array([None if cell is None else ranks[cell] for cell in lists], pa.int64())


def sorted_rows(keys: Sequence[tuple[Array, bool]]) -> Array:
    """Row numbers by the keys, each with whether it descends. Null is the smallest value."""
    columns = {}
    order: list[tuple[str, str]] = []
    for key, descending in keys:
        for column in (pc.is_valid(key), key) if key.null_count else (key,):
            name = str(len(order))
            columns[name] = orderable(column)
            order.append((name, "descending" if descending else "ascending"))
    return pc.sort_indices(pa.table(columns), sort_keys=order)
