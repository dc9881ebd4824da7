"""Writing a column's statistics, in the local schema's type: a wrong one crashes the server."""

from contextlib import suppress
from typing import NamedTuple

import psycopg

from gqt.statistics import ColumnStatistics
from gqt_engines.postgres.driver import Connection
from gqt_engines.postgres.production.masking import VALUES

_RESTORES_FROM = 18
_SLOTS = 5
_COUNTS = ("null_frac", "avg_width", "n_distinct")
_SCALARS = {"avg_width": "int"} | dict.fromkeys(
    ("null_frac", "n_distinct", "correlation", "range_empty_frac"), "real"
)
_BASE = """(
    WITH RECURSIVE chain AS (
        SELECT * FROM pg_type WHERE oid = {}
        UNION ALL SELECT pg_type.* FROM pg_type JOIN chain ON pg_type.oid = chain.typbasetype)
    SELECT * FROM chain WHERE typtype <> 'd')"""
# An operator of the type's default B-tree class, which may be that of a type it passes for.
_OPERATOR = """coalesce((
    SELECT amopopr FROM pg_opclass
    JOIN pg_amop ON amopfamily = opcfamily
      AND amoplefttype = opcintype AND amoprighttype = opcintype
    JOIN pg_type i ON i.oid = opcintype
    WHERE opcdefault AND opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree')
      AND amopstrategy = {strategy}
      AND (opcintype = {t}.oid
        OR i.typname = CASE WHEN {t}.typcategory = 'A' THEN 'anyarray' ELSE CASE {t}.typtype
            WHEN 'e' THEN 'anyenum' WHEN 'r' THEN 'anyrange' WHEN 'm' THEN 'anymultirange'
            WHEN 'c' THEN 'record' END END
        OR opcintype IN (
            SELECT casttarget FROM pg_cast
            WHERE castsource = {t}.oid AND castmethod = 'b' AND castcontext = 'i'))
    ORDER BY opcintype = {t}.oid DESC, i.typispreferred DESC LIMIT 1), 0)::bigint"""
_TYPE = f"""
    SELECT t.oid::bigint, {_OPERATOR.format(t="t", strategy=3)}, {
    _OPERATOR.format(t="t", strategy=1)
},
        e.oid::bigint, {_OPERATOR.format(t="e", strategy=3)},
        CASE WHEN t.typtype IN ('r', 'm') THEN (
            SELECT rngtypid::bigint FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)) END
    FROM {_BASE.format("$1::oid")} t LEFT JOIN LATERAL {
    _BASE.format(
        "CASE WHEN t.typname = 'tsvector' THEN 'text'::regtype::oid "
        "WHEN t.typcategory = 'A' THEN t.typelem END"
    )
} e ON true"""
_ATTRIBUTES = """
    SELECT nspname, relname, atttypid::bigint, attcollation::bigint
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    JOIN pg_namespace n ON n.oid = relnamespace
    WHERE attrelid = $1::oid AND attnum = $2"""
_FLOAT8, _FLOAT8_LESS, _DEFAULT_COLLATION = 701, 672, 100


class _Type(NamedTuple):
    oid: int
    equal: int
    less: int
    element: int | None
    element_equal: int
    range: int | None


class ColumnWriter:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._types: dict[int, _Type] = {}

    def write(self, relation: int, number: int, inherited: bool, column: ColumnStatistics) -> bool:
        """False if its values do not fit the column's type. Only its counts are written then."""
        [(schema, relname, kind, collation)] = self._connection.execute(
            _ATTRIBUTES, [relation, number]
        )

        def attempt(given: ColumnStatistics) -> bool:
            with suppress(psycopg.DatabaseError), self._connection.transaction():
                if self._connection.info.server_version >= _RESTORES_FROM * 10_000:
                    self._restore(schema, relname, number, inherited, given)
                else:
                    self._insert([relation, number, inherited], kind, collation, given)
                return True
            return False

        if attempt({name: value for name, value in column.items() if name != "masked"}):
            return True
        attempt({name: column[name] for name in _COUNTS})
        return False

    def _restore(
        self, schema: str, relname: str, number: int, inherited: bool, column: ColumnStatistics
    ) -> None:
        kinds = {"schemaname": "text", "relname": "text", "attnum": "int2", "inherited": "bool"}
        kinds |= {
            name: "text[]::text" if name in VALUES else _SCALARS.get(name, "real[]")
            for name in column
        }
        pairs = (f"'{name}', ${n}::{kind}" for n, (name, kind) in enumerate(kinds.items(), 1))
        values = [schema, relname, number, inherited, *map(_bound, column.values())]
        call = f"SELECT pg_restore_attribute_stats({', '.join(pairs)})"
        # It only warns of what it leaves out.
        if self._connection.execute(call, values).fetchall() != [(True,)]:
            raise psycopg.DataError

    def _insert(self, key: list[int], oid: int, collation: int, column: ColumnStatistics) -> None:
        if oid not in self._types:
            self._types[oid] = _Type(*self._connection.execute(_TYPE, [oid]).fetchall()[0])
        kind = self._types[oid]
        # A tsvector has no collation, and its elements are texts.
        of_elements = collation or (_DEFAULT_COLLATION if kind.element == 25 else 0)
        # Each slot's number, operator, collation, numbers and values, and the type of those.
        possible = [
            (1, kind.equal, collation, "most_common_freqs", "most_common_vals", kind.oid),
            (2, kind.less, collation, "", "histogram_bounds", kind.oid),
            (3, kind.less, collation, "correlation", "", kind.oid),
            (
                4,
                kind.element_equal,
                of_elements,
                "most_common_elem_freqs",
                "most_common_elems",
                kind.element,
            ),
            (5, kind.element_equal, of_elements, "elem_count_histogram", "", kind.element),
            (
                6,
                _FLOAT8_LESS,
                0,
                "range_empty_frac",
                "range_length_histogram",
                kind.range and _FLOAT8,
            ),
            (7, 0, 0, "", "range_bounds_histogram", kind.range),
        ]
        slots = [slot for slot in possible if slot[3] in column or slot[4] in column]
        if len(slots) > _SLOTS or not all(slot[5] for slot in slots):
            raise psycopg.DataError
        slots += [(0, 0, 0, "", "", 0)] * (_SLOTS - len(slots))
        numbers = [column.get(slot[3]) for slot in slots]
        cells = [
            *map(str, key),
            *(f"${n}::{_SCALARS[name]}" for n, name in enumerate(_COUNTS, 1)),
            *(str(slot[part]) for part in range(3) for slot in slots),
            *(f"${n}::real[]" for n in range(4, 4 + _SLOTS)),
            *(
                f"array_in(${n}::text[]::text::cstring, {slot[5]}, -1)"
                for n, slot in enumerate(slots, 4 + _SLOTS)
            ),
        ]
        values = [
            *(column[name] for name in _COUNTS),
            *(one if one is None or isinstance(one, list) else [one] for one in numbers),
            *(column.get(slot[4]) for slot in slots),
        ]
        insert = f"INSERT INTO pg_statistic VALUES ({', '.join(cells)})"
        self._connection.execute(insert, list(map(_bound, values)))


def _bound(value: object) -> object:
    """JSON mixes whole numbers with others, and the driver wants one type in a list."""
    if isinstance(value, list):
        return list(map(_bound, value))
    return float(value) if isinstance(value, int | float) else value
