"""Rows for the Join Order Benchmark, whose own data is not free: `python job_rows.py JOB OUT`.

The values come from the queries' own conditions, and each query is given one set of rows that
meets them all. The same seed gives the same files.
"""

import csv
import random
import sqlite3
import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import sqlglot
from sqlglot import exp

ROWS = defaultdict(
    lambda: 10_000,
    cast_info=40_000,
    movie_info=30_000,
    movie_keyword=20_000,
    movie_companies=20_000,
)
_SHARE_SOUGHT = 0.3
_INTEGER = 0
_TRIES = 5000


class Query:
    def __init__(self, text):
        select = sqlglot.parse_one(text, dialect="postgres")
        self.tables = {table.alias: table.name for table in select.find_all(exp.Table)}
        self.joins, self.tests = [], defaultdict(list)
        self.values = defaultdict(set)
        """By alias and column, values that its conditions name or match."""
        for test in select.args["where"].this.flatten():
            columns = [(column.table, column.name) for column in test.find_all(exp.Column)]
            if len({alias for alias, _ in columns}) > 1:
                self.joins.append(columns)
                continue
            self.tests[columns[0][0]].append(f"({test.sql('sqlite')})")
            for literal in test.find_all(exp.Literal):
                column = literal.parent.this
                self.values[column.table, column.name] |= _near(literal)


def _near(literal):
    if literal.is_int:
        return {int(literal.name) + step for step in (-1, 0, 1)}
    if isinstance(literal.parent, exp.GT | exp.LT):
        return {literal.name + "1", "1"}
    return {literal.name.replace("%", "")} - {""}


def _width(kind):
    """The most characters that a column holds: None for no limit, or else `_INTEGER`."""
    limit = kind.find(exp.Literal)
    return _INTEGER if kind.is_type("int") else limit and int(limit.name)


class Rows:
    def __init__(self, job, seed):
        self._random = random.Random(seed)
        self._queries = [Query(path.read_text()) for path in sorted(job.glob("queries/*.sql"))]
        self._columns = {
            create.this.this.name: {c.name: _width(c.kind) for c in create.find_all(exp.ColumnDef)}
            for create in sqlglot.parse((job / "schema.sql").read_text(), dialect="postgres")
        }
        sought, self._refers = defaultdict(set), {}
        for query in self._queries:
            for (alias, column), values in query.values.items():
                sought[query.tables[alias], column] |= values
            for ends in query.joins:
                for (one, column), (other, key) in (ends, ends[::-1]):
                    if key == "id":
                        self._refers[query.tables[one], column] = query.tables[other]
        self._sought = defaultdict(list, {key: sorted(one) for key, one in sought.items()})
        self.tables = {table: [] for table in self._columns}

    def fill(self):
        kinds = [table for table in self.tables if table.endswith("_type")]
        for table in kinds:
            _, column = self._columns[table]
            names = [*self._sought[table, column], "other"]
            self.tables[table] = [{"id": n, column: name} for n, name in enumerate(names, 1)]
        for table in sorted(self.tables.keys() - kinds):
            self.tables[table] = [self._row(table, n) for n in range(1, ROWS[table] + 1)]
        with closing(sqlite3.connect(":memory:")) as self._judge:
            self._judge.execute("PRAGMA case_sensitive_like = 1")
            for query in self._queries:
                self._plant(query)

    def _row(self, table, number):
        row = {column: self._value(table, column) for column in self._columns[table]}
        return row | {"id": number}

    def _value(self, table, column):
        chance = self._random.random()
        if other := self._refers.get((table, column)):
            # A few rows are referred to far more often than the rest.
            size = len(self.tables[other]) if other.endswith("_type") else ROWS[other]
            return 1 + int(size * chance**1.3)
        if self._sought[table, column] and chance < _SHARE_SOUGHT:
            return self._random.choice(self._sought[table, column])
        if self._columns[table][column] == _INTEGER:
            return self._random.randint(1900, 2020)
        return f"x{self._random.randrange(5000)}"[: self._columns[table][column]]

    def _plant(self, query):
        rows = {alias: self._meeting(query, alias) for alias in query.tables}
        known = {(alias, "id") for alias in rows}
        for _ in query.joins:
            for ends in query.joins:
                for source, target in (ends, ends[::-1]):
                    if source in known and target not in known:
                        rows[target[0]][target[1]] = rows[source[0]][source[1]]
                        known.add(target)

    def _meeting(self, query, alias):
        """A row that meets the conditions on this alias. Of a large table, it is a new one."""
        table = query.tables[alias]
        rows, where = self.tables[table], " AND ".join(query.tests[alias]) or "1"
        names = ", ".join(f":{column} AS {column}" for column in self._columns[table])
        for _ in range(_TRIES):
            row = self._random.choice(rows) if table.endswith("_type") else self._try(query, alias)
            if self._judge.execute(
                f'SELECT 1 FROM (SELECT {names}) "{alias}" WHERE {where}', row
            ).fetchone():
                if row["id"] > len(rows):
                    rows.append(row)
                return row
        raise ValueError(f"found no row of {table} where {where}")

    def _try(self, query, alias):
        table = query.tables[alias]
        row = self._row(table, len(self.tables[table]) + 1)
        for column, value in row.items():
            if values := sorted(query.values.get((alias, column), ())):
                # Several patterns may have to match one text.
                parts = self._random.choices(values, k=self._random.randint(1, 3))
                made = (
                    parts[0]
                    if isinstance(value, int)
                    else "".join(parts)[: self._columns[table][column]]
                )
                row[column] = self._random.choice([made, made, value])
            if any(f"{alias}.{column} IS NULL" in test for test in query.tests[alias]):
                row[column] = None
        return row


def write_rows(job, folder, seed=1):
    """One CSV file for each table of the benchmark in the folder `job`."""
    rows = Rows(job, seed)
    rows.fill()
    for table, filled in rows.tables.items():
        with (folder / f"{table}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, filled[0])
            writer.writeheader()
            writer.writerows(filled)


if __name__ == "__main__":
    write_rows(*map(Path, sys.argv[1:]))
