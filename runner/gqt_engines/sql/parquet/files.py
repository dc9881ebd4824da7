"""A folder of Parquet files for each table, with the same names on every build."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gqt import GqtError
from gqt_engines.common.refused import Place
from gqt_engines.common.rows import Rows
from gqt_engines.sql.ddl import TableDefinition
from gqt_engines.sql.parquet.layout import Layout

_OURS = re.compile(r"\d{6}\.parquet")


def folder_name(table: str) -> str:
    """A name that is safe in a path and in a URL, and that neither engine takes as hidden."""
    return table if re.fullmatch(r"[a-z][a-z0-9_]*", table) else f"0x{table.encode().hex()}"


def stored_schema(table: TableDefinition) -> Any:
    """The columns in the files. Those that the table is partitioned by are in folder names."""
    return pa.schema([field for field in table.schema if field.name not in table.partitioned_by])


def write(folder: Path, layout: Layout, rows: Iterable[Rows], mode: str = "insert") -> None:
    """Add the rows as one file for each table, or for each of its partitions."""
    from pyarrow import parquet

    tables = {table.name: table for table in layout.tables}
    parts = defaultdict(list)
    for name, part, where in rows:
        if mode == "upsert" and not tables[name].key:
            raise GqtError(f"an upsert needs a key, and `{name}` has no PRIMARY KEY", where(0))
        parts[name].append(_completed(tables[name], part, where))
    for name, arrivals in parts.items():
        table, place = tables[name], folder / folder_name(name)
        whole = pa.concat_tables(arrivals)
        if mode == "upsert":
            whole = _last_of_each_key(pa.concat_tables([_read(table, place), whole]), table)
        if mode != "insert":
            shutil.rmtree(place)
        for path, partition in _partitions(whole, table, place):
            path.mkdir(parents=True, exist_ok=True)
            parquet.write_table(partition, path / "new.parquet")
    settle(folder, layout)


def settle(folder: Path, layout: Layout, *, keep_new: bool = True) -> None:
    """Make the folders match the layout, and number the files that a write has left.

    Both engines name their files at random and read them in order of name, which would make the
    order of rows differ between runs.
    """
    from pyarrow import parquet

    wanted = {folder / folder_name(table.name): table for table in layout.tables}
    for place in folder.iterdir():
        if place not in wanted:
            shutil.rmtree(place)
    for place, table in wanted.items():
        place.mkdir(exist_ok=True)
        for path in sorted(place.rglob("*")):
            if path.is_dir() or _OURS.fullmatch(path.name):
                continue
            if keep_new and path.suffix == ".parquet":
                count = sum(bool(_OURS.fullmatch(p.name)) for p in path.parent.iterdir())
                path.rename(path.with_name(f"{count:06}.parquet"))
            else:
                path.unlink()
        # DataFusion plans no scan for a table that has no file.
        if not table.partitioned_by and not any(place.glob("*.parquet")):
            parquet.write_table(table.schema.empty_table(), place / "000000.parquet")


def _completed(table: TableDefinition, rows: Any, where: Place) -> Any:
    for field in table.schema:
        if field.name in rows.column_names:
            continue
        value = table.defaults.get(field.name, pa.scalar(None, field.type))
        if value is None:
            hint = "this engine applies only a DEFAULT that is a literal"
            raise GqtError(f"this row has no value for `{field.name}`", where(0), hint)
        if not value.is_valid and not field.nullable:
            cause = f"`{field.name}` is NOT NULL, and this row has no value for it"
            raise GqtError(cause, where(0))
        rows = rows.append_column(field.name, pa.repeat(value, len(rows)))
    for name in table.partitioned_by:
        if {None, ""} & set(rows[name].unique().to_pylist()):
            at = where(next(n for n, key in enumerate(rows[name].to_pylist()) if key in (None, "")))
            raise GqtError(f"the table is partitioned by `{name}`, so each row needs one", at)
    return rows.select(table.schema.names).cast(table.schema)


def _partitions(rows: Any, table: TableDefinition, place: Path) -> Iterator[tuple[Path, Any]]:
    if not table.partitioned_by:
        yield place, rows
        return
    for key in rows.group_by(table.partitioned_by).aggregate([]).to_pylist():
        path, partition = place, rows
        for name in table.partitioned_by:
            partition = partition.filter(pc.equal(partition[name], key[name]))
            path /= f"{_escaped(name)}={_escaped(partition[name][0].cast(pa.string()).as_py())}"
        yield path, partition.drop_columns(list(table.partitioned_by))


def _escaped(text: str) -> str:
    """As Hive names folders. Spark would misread a letter that was escaped byte by byte."""
    return re.sub(r"""[\x00-\x1f"#%'*/:=?\\{\[\]^]""", lambda c: f"%{ord(c[0]):02X}", text)


def _read(table: TableDefinition, place: Path) -> Any:
    from pyarrow import dataset

    folders = pa.schema([table.schema.field(name) for name in table.partitioned_by])
    partitioning = dataset.partitioning(folders, flavor="hive")
    return dataset.dataset(place, table.schema, "parquet", partitioning=partitioning).to_table()


def _last_of_each_key(rows: Any, table: TableDefinition) -> Any:
    keys = zip(*(rows[name].to_pylist() for name in table.key), strict=True)
    return rows.take(list({key: row for row, key in enumerate(keys)}.values()))
