"""The expressions in SQL plans, read with sqlglot."""

from gqt_engines.sql.expressions.spelling import (
    conjunction,
    equality_sides,
    predicates,
    sort_key,
    spell,
    split,
    table_aliases,
    table_names,
)
