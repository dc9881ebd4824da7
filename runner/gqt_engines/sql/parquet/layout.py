"""What a fixture's SQL means to an engine whose tables are files."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from itertools import islice

from gqt import Source, StatementError
from gqt.errors import suggest
from gqt.sql import tokens
from gqt_engines.sql import run_scripts
from gqt_engines.sql.ddl import TableDefinition, read_table


class Role(Enum):
    CREATE_TABLE = auto()
    DROP_TABLE = auto()
    DEFINITION = auto()
    """Lives only in the engine's memory, so it is run again for each connection."""
    DATA = auto()
    FOREIGN = auto()
    """For a database that has indexes and transactions. In a fixture it is passed over."""
    REFUSED = auto()


_ROLES = {
    Role.CREATE_TABLE: r"CREATE (EXTERNAL |UNLOGGED )?TABLE ",
    Role.DROP_TABLE: r"DROP TABLE ",
    Role.DEFINITION: r"(CREATE (OR REPLACE )?(TEMP(ORARY)? )?|DROP )VIEW |SET |ANALYZE TABLE ",
    Role.DATA: r"(INSERT|WITH|SELECT|FROM|VALUES|\() ",
    Role.FOREIGN: r"(CREATE (UNIQUE )?INDEX|DROP INDEX|ANALYZE|VACUUM|PRAGMA|BEGIN|COMMIT"
    r"|COMMENT ON|ALTER TABLE (ONLY )?\S+ ADD (CONSTRAINT|PRIMARY|FOREIGN|UNIQUE|CHECK)) ",
}


@dataclass(frozen=True, slots=True)
class Layout:
    """All that an engine must be told about a folder of tables."""

    tables: tuple[TableDefinition, ...] = ()
    definitions: tuple[str, ...] = ()

    def table(self, name: str) -> TableDefinition | None:
        return next((table for table in self.tables if table.name == name), None)

    def after(self, text: str) -> "Layout":
        """The layout once this statement has run."""
        role = role_of(text)
        if role is Role.CREATE_TABLE:
            return self._with_table(text)
        if role is Role.DROP_TABLE:
            return self._without_table(text)
        if role is Role.DEFINITION:
            return replace(self, definitions=(*self.definitions, text))
        return self

    def _with_table(self, text: str) -> "Layout":
        table = read_table(text)
        if len(table.partitioned_by) == len(table.schema):
            raise StatementError(f"`{table.name}` needs a column that it is not partitioned by")
        if not self.table(table.name):
            return replace(self, tables=(*self.tables, table))
        if "TABLE IF NOT EXISTS " in _opening(text):
            return self
        raise StatementError(f"the table `{table.name}` already exists")

    def _without_table(self, text: str) -> "Layout":
        optional = _opening(text).startswith("DROP TABLE IF EXISTS ")
        words = [token[0] for token in tokens(text)][4 if optional else 2 :]
        words = [word for word in words if word.upper() not in (",", ";", "CASCADE", "RESTRICT")]
        names = [word[1:-1] if word[0] in '"`' else word.lower() for word in words]
        for name in names:
            if not optional and not self.table(name):
                hint = suggest(name, (table.name for table in self.tables))
                raise StatementError(f"there is no table `{name}`", hint=hint)
        return replace(self, tables=tuple(t for t in self.tables if t.name not in names))


def role_of(text: str) -> Role:
    opening = _opening(text)
    return next((role for role, start in _ROLES.items() if re.match(start, opening)), Role.REFUSED)


def refusal(text: str, engine: str) -> StatementError:
    """The error for a write that files do not allow, or that is none."""
    words = _opening(text).replace("UNIQUE ", "").split() or ["an empty statement"]
    name = " ".join(words[: 2 if words[0] in ("CREATE", "DROP", "ALTER") else 1])
    return StatementError(
        f"{engine} does not run {name}: its tables are Parquet files, with no indexes",
        hint="it runs INSERT, CREATE and DROP of tables and views, and SET\n"
        f"a fixture can have a schema.{engine}.sql or a setup.{engine}.sql",
    )


@lru_cache(maxsize=64)
def read_layout(scripts: tuple[Source, ...], engine: str) -> Layout:
    """The layout after a fixture's schema and setup."""
    layout = Layout()

    def apply(text: str) -> None:
        nonlocal layout
        if role_of(text) is Role.REFUSED:
            raise refusal(text, engine)
        layout = layout.after(text)

    run_scripts(scripts, apply)
    return layout


def _opening(text: str) -> str:
    return "".join(f"{token[0].upper()} " for token in islice(tokens(text), 8))
