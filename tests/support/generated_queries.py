"""Seeded queries over a small schema, in the SQL that SQLite, PostgreSQL and DuckDB share."""

import random

TABLES = ("ta", "tb", "tc", "td", "te")
_SIZES = dict(zip(TABLES, (24, 14, 16, 12, 13), strict=True))
# Aliases recur across subqueries, and some are the names of other tables.
_ALIASES = ("x", "y", "z", "X1", "ta", "tb", "x_1", '"odd one"')


def schema(*, foreign_keys):
    """Every table has the columns id, k and n, so any source can stand in for any other."""
    refers = {
        "tb": "ta ON DELETE CASCADE",
        "tc": "tb ON DELETE CASCADE",
        "td": "tc ON DELETE SET NULL",
    }
    parts = []
    for table, size in _SIZES.items():
        key = f" REFERENCES {refers[table]}" if foreign_keys and table in refers else ""
        rows = ", ".join(f"({i}, {1 + i * 7 % 12}, {i % 9})" for i in range(1, size + 1))
        parts.append(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, k INTEGER{key}, n INTEGER);")
        parts.append(f"INSERT INTO {table} VALUES {rows};")
    return (
        "\n".join(parts)
        + """
        CREATE INDEX tb_k ON tb (k);
        CREATE INDEX ta_k_n ON ta (k, n);
        CREATE INDEX te_n ON te (n);
        CREATE VIEW plain AS SELECT id, k, n FROM tc x WHERE n <> 8;
        CREATE VIEW joined AS SELECT x.id, y.k, x.n FROM ta x JOIN td y ON y.id = x.k;
        CREATE VIEW grouped AS SELECT k AS id, max(n) AS k, min(id) AS n FROM te GROUP BY k;
        CREATE VIEW stacked AS SELECT id, k, n FROM plain UNION ALL SELECT id, k, n FROM tb;
    """
    )


class Generator:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._pick = self._random.choice
        self._ctes = []

    def statement(self):
        """The text, and the table that it writes, if any."""
        if self._chance(0.75):
            return self._with() + self._query(2), None
        table = self._pick(TABLES)
        where = f" WHERE {self._test([table], 2)}" if self._chance(0.9) else ""
        texts = (
            f"DELETE FROM {table}{where}",
            f"UPDATE {table} SET n = {self._value([table], 1)}{where}",
            f"UPDATE {table} SET n = s.n FROM ({self._query(1)}) s WHERE s.id = {table}.id",
            f"INSERT INTO {table} (id, n) SELECT 1000 + row_number() OVER (), n"
            f" FROM ({self._query(1)}) s",
        )
        return self._pick(texts), table

    def _chance(self, probability):
        return self._random.random() < probability

    def _with(self):
        parts = []
        for name in ("c1", "c2")[: self._pick((0, 0, 0, 1, 2))]:
            if self._chance(0.3):
                body = (
                    f"SELECT id, k, n FROM {self._pick(TABLES)} WHERE id IN (1, 2)"
                    " UNION SELECT t.id, t.k, t.n"
                    f" FROM {name} JOIN {self._pick(TABLES)} t ON t.id = {name}.k"
                )
                parts.append(f"{name} (id, k, n) AS ({body})")
            else:
                how = self._pick(("", "MATERIALIZED ", "NOT MATERIALIZED "))
                parts.append(f"{name} AS {how}({self._query(1)})")
            self._ctes.append(name)
        return f"WITH RECURSIVE {', '.join(parts)} " if parts else ""

    def _query(self, depth):
        text = self._select(depth)
        if self._chance(0.2):
            operation = self._pick(("UNION", "UNION ALL", "INTERSECT", "EXCEPT"))
            text += f" {operation} {self._select(depth - 1)}"
        if self._chance(0.25):
            text += f" ORDER BY {self._pick(('1', '2 DESC', '3, 1'))}{self._pick(('', ' LIMIT 5'))}"
        return text

    def _select(self, depth):
        names, sources = [], ""
        for _ in range(self._pick((1, 1, 1, 2, 2, 3))):
            source, name = self._source(depth, names)
            if names:
                kind = self._pick(("JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"))
                source = f" {kind} {source} ON {self._column([name])} = {self._column(names)}"
            sources += source
            names.append(name)
        where = f" WHERE {self._test(names, depth)}" if self._chance(0.7) else ""
        a, b, shape = self._column(names), self._column(names), self._random.random()
        if shape < 0.12:
            return (
                f"SELECT {a} AS id, max({b}) AS k, count(*) AS n FROM {sources}{where} GROUP BY {a}"
            )
        if shape < 0.18:
            return f"SELECT min({a}) AS id, 1 AS k, 2 AS n FROM {sources}{where}"
        last = (
            f"rank() OVER (PARTITION BY {a} ORDER BY {b})"
            if shape < 0.28
            else self._value(names, depth)
        )
        distinct = "DISTINCT " * (shape > 0.9)
        return f"SELECT {distinct}{a} AS id, {b} AS k, {last} AS n FROM {sources}{where}"

    def _source(self, depth, taken):
        alias = self._pick([name for name in _ALIASES if name not in taken])
        kind = self._random.random()
        if kind < 0.15 and depth > 0:
            return f"({self._query(depth - 1)}) {alias}", alias
        if kind > 0.96:
            return f"(SELECT 1 AS id, 2 AS k, 3 AS n) {alias}", alias
        views = ("plain", "joined", "grouped", "stacked")
        name = self._pick(
            views if kind < 0.3 else self._ctes if kind < 0.6 and self._ctes else TABLES
        )
        if name not in taken and self._chance(0.4):
            return name, name
        return f"{name} {self._pick(('', 'AS '))}{alias}", alias

    def _column(self, names):
        return f"{self._pick(names)}.{self._pick(('id', 'k', 'n'))}"

    def _value(self, names, depth):
        if depth > 0 and self._chance(0.2):
            return f"(SELECT max(v.n) FROM {self._correlated(names, 'v')})"
        return self._column(names)

    def _correlated(self, names, alias):
        table = self._pick((*TABLES, "plain", "stacked"))
        return f"{table} {alias} WHERE {self._column([alias])} = {self._column(names)}"

    def _test(self, names, depth):
        column, number, kind = (
            self._column(names),
            self._random.randint(1, 8),
            self._random.random(),
        )
        negated = self._pick(("", "", "NOT "))
        if depth > 0 and kind < 0.12:
            return (
                f"{column} {negated}IN (SELECT {self._pick(('id', 'k'))} FROM {self._pick(TABLES)})"
            )
        if depth > 0 and kind < 0.2:
            return f"{column} {negated}IN (SELECT id FROM ({self._query(depth - 1)}) s)"
        if depth > 0 and kind < 0.32:
            return f"{negated}EXISTS (SELECT 1 FROM {self._correlated(names, 'e')})"
        if depth >= 0 and 0.32 < kind < 0.55:
            one, other = (self._test(names, depth - 1) for _ in range(2))
            return f"({one} {self._pick(('AND', 'OR'))} {other})"
        tests = (
            f"= {number}",
            f"> {number}",
            f"IN ({number}, 2)",
            "IS NOT NULL",
            f"+ 1 = {number}",
        )
        return f"{column} {self._pick(tests)}"
