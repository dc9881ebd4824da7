"""A folder of Parquet files for each table, with the same names on every build."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gqt import GqtError
from gqt_engines.common import Locator, TableRows
from gqt_engines.sql import no_key
from gqt_engines.sql.ddl import TableDefinition
from gqt_engines.sql.parquet.layout import Layout

_OURS = re.compile(r"\d{6}\.parquet")


def folder_name(table: str) -> str:
    """A name that is safe in a path and in a URL, and that neither engine takes as hidden."""
    return table if re.fullmatch(r"[a-z][a-z0-9_]*", table) else f"0x{table.encode().hex()}"


def stored_schema(table: TableDefinition) -> pa.Schema:
    """The columns in the files. Those that the table is partitioned by are in folder names."""
    return pa.schema([field for field in table.schema if field.name not in table.partitioned_by])


def partition_count(folder: Path, table: str) -> int:
    return len({path.parent for path in (folder / folder_name(table)).rglob("*.parquet")})


def row_count(folder: Path, table: str) -> int:
    from pyarrow import parquet

    paths = (folder / folder_name(table)).rglob("*.parquet")
    return sum(parquet.read_metadata(path).num_rows for path in paths)


def write(folder: Path, layout: Layout, rows: Iterable[TableRows], mode: str = "insert") -> None:
    """Add the rows as one file for each table, or for each of its partitions."""
    from pyarrow import parquet

    tables = {table.name: table for table in layout.tables}
    parts = defaultdict(list)
    for part in rows:
        table = tables[part.table]
        if mode == "upsert" and not table.key:
            raise no_key(part)
        parts[table.name].append(_completed(table, pa.table(part.columns), part.locate))
    for name, arrivals in parts.items():
        table, table_folder = tables[name], folder / folder_name(name)
        whole = pa.concat_tables(arrivals)
        if mode == "upsert":
            whole = _last_of_each_key(pa.concat_tables([_read(table, table_folder), whole]), table)
        if mode != "insert":
            shutil.rmtree(table_folder)
        for path, partition in _partitions(whole, table, table_folder):
            path.mkdir(parents=True, exist_ok=True)
            parquet.write_table(partition, path / "new.parquet")
    match_layout(folder, layout)


def match_layout(folder: Path, layout: Layout, *, keep_new: bool = True) -> None:
    """Make the folders match the layout, and number the files that a write has left.

    Both engines name their files at random and read them in order of name, which would make the
    order of rows differ between runs.
    """
    from pyarrow import parquet

    wanted = {folder / folder_name(table.name): table for table in layout.tables}
    for table_folder in folder.iterdir():
        if table_folder not in wanted:
            shutil.rmtree(table_folder)
    for table_folder, table in wanted.items():
        table_folder.mkdir(exist_ok=True)
        for path in sorted(table_folder.rglob("*")):
            if path.is_dir() or _OURS.fullmatch(path.name):
                continue
            if keep_new and path.suffix == ".parquet":
                count = sum(bool(_OURS.fullmatch(p.name)) for p in path.parent.iterdir())
                path.rename(path.with_name(f"{count:06}.parquet"))
            else:
                path.unlink()
        # DataFusion plans no scan for a table that has no file.
        if not table.partitioned_by and not any(table_folder.glob("*.parquet")):
            parquet.write_table(table.schema.empty_table(), table_folder / "000000.parquet")


def _completed(table: TableDefinition, rows: pa.Table, locate: Locator) -> pa.Table:
    for field in table.schema:
        if field.name in rows.column_names:
            continue
        value = table.defaults.get(field.name, pa.scalar(None, field.type))
        if value is None:
            hint = "this engine applies only a DEFAULT that is a literal"
            raise GqtError(f"this row has no value for `{field.name}`", locate(0), hint)
        if not value.is_valid and not field.nullable:
            cause = f"`{field.name}` is NOT NULL, and this row has no value for it"
            raise GqtError(cause, locate(0))
        rows = rows.append_column(field.name, pa.repeat(value, len(rows)))
    for name in table.partitioned_by:
        if {None, ""} & set(rows[name].unique().to_pylist()):
            at = locate(
                next(n for n, key in enumerate(rows[name].to_pylist()) if key in (None, ""))
            )
            raise GqtError(f"the table is partitioned by `{name}`, so each row needs one", at)
    return rows.select(table.schema.names).cast(table.schema)


def _partitions(
    rows: pa.Table, table: TableDefinition, table_folder: Path
) -> Iterator[tuple[Path, pa.Table]]:
    if not table.partitioned_by:
        yield table_folder, rows
        return
    for key in rows.group_by(table.partitioned_by).aggregate([]).to_pylist():
        path, partition = table_folder, rows
        for name in table.partitioned_by:
            partition = partition.filter(pc.equal(partition[name], key[name]))
            path /= f"{_escaped(name)}={_escaped(partition[name][0].cast(pa.string()).as_py())}"
        yield path, partition.drop_columns(list(table.partitioned_by))


def _escaped(text: str) -> str:
    """As Hive names folders. Spark would misread a letter that was escaped byte by byte."""
    return re.sub(r"""[\x00-\x1f"#%'*/:=?\\{\[\]^]""", lambda c: f"%{ord(c[0]):02X}", text)


def _read(table: TableDefinition, table_folder: Path) -> pa.Table:
    from pyarrow import dataset

    folders = pa.schema([table.schema.field(name) for name in table.partitioned_by])
    partitioning = dataset.partitioning(folders, flavor="hive")
    return dataset.dataset(
        table_folder, table.schema, "parquet", partitioning=partitioning
    ).to_table()


def _last_of_each_key(rows: pa.Table, table: TableDefinition) -> pa.Table:
    keys = zip(*(rows[name].to_pylist() for name in table.key), strict=True)
    return rows.take(list({key: row for row, key in enumerate(keys)}.values()))
