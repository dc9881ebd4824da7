"""Comparisons that convert a text column, and so cannot use its index.

Both servers do this silently, and neither's plan says so.
"""

import re
from collections.abc import Iterator, Mapping

from gqt_engines.mysql.schema import Relation

_COMPARES = r"(?:<=>|[<>]?=|[<>]|in|between)"
_NUMBERS = re.compile(r".*int|decimal|float|double")
_COLUMN = r"[\w$]+\.[\w$]+"
# The servers print the conversions that they have added: `convert(a.code using utf8mb4)`.
_ADDED = re.compile(rf"(?:convert|cast)\(({_COLUMN}) (?:using \w+|as double)\)")
_OPERAND = rf"(?<![\w$.])(?:{_COLUMN}|-?\d+(?:\.\d+)?)(?![\w$.])"
_COMPARISON = re.compile(rf"({_OPERAND}) {_COMPARES} \(?({_OPERAND})")


def converted_columns(conditions: str, tables: Mapping[str, Relation]) -> dict[str, dict[str, str]]:
    """For each alias, the indexed columns that are converted, each with a sentence on why."""
    found: dict[str, dict[str, str]] = {}
    bare = re.sub(rf"\(?({_COLUMN}) collate \w+\)?", r"\1", _ADDED.sub(r"\1", conditions))
    for left, right in _COMPARISON.findall(bare):
        for own, other in ((left, right), (right, left)):
            alias, _, column = own.partition(".")
            for cause in _causes(own, other, tables):
                found.setdefault(alias, {}).setdefault(column, cause)
    return found


def _causes(own: str, other: str, tables: Mapping[str, Relation]) -> Iterator[str]:
    (alias, _, name), (other_alias, _, other_name) = own.partition("."), other.partition(".")
    table, other_table = tables.get(alias), tables.get(other_alias)
    column = table.columns.get(name) if table else None
    against = other_table.columns.get(other_name) if other_table else None
    if not (table and column and column.collation) or column.kind in ("enum", "set"):
        return
    indexes = ", ".join(sorted(index for index, keys in table.indexes.items() if name in keys))
    if not indexes:
        return
    lost = f"so it is converted for each row, and {indexes} cannot serve"
    if re.fullmatch(r"-?[\d.]+", other):
        yield f"{own} is text and is compared with a number, {lost}: give the value as a string"
    elif against and _NUMBERS.fullmatch(against.kind):
        yield f"{own} is text and {other} is a number, {lost}: give both columns one type"
    elif against and against.collation not in (None, column.collation):
        ours, theirs = column.collation, against.collation or ""
        what = "collation"
        if ours.partition("_")[0] != theirs.partition("_")[0]:
            what, ours, theirs = "character set", ours.partition("_")[0], theirs.partition("_")[0]
        yield (
            f"{own} has the {what} {ours} and {other} has {theirs}, so {indexes} may not serve "
            f"their join: give both columns one {what}"
        )
