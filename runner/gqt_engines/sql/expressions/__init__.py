"""The expressions in SQL plans, read with sqlglot."""

from gqt_engines.sql.expressions.spelling import (
    conjunction,
    predicates,
    sort_key,
    spell,
    split,
    table_aliases,
)
