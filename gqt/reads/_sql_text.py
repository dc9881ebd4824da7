"""Parsing a statement that may hold a driver's placeholders."""

from __future__ import annotations  # sqlglot has no `Expr` before version 30.

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokens import Token, TokenType

from gqt.plan import PlannedSql
from gqt.sql import tokens

_VERBS = ("select", "with", "values", "insert", "replace", "update", "delete", "(")
_JOIN_KINDS = (TokenType.INNER, TokenType.OUTER, TokenType.CROSS)
_COUNTS_ROWS = ("limit", "offset", "first", "next")
_LISTED_COLUMNS = re.compile(r'\ASELECT (?:"?\w+"?\."?\w+"?, )+')
_USES_OUTPUTS = re.compile(r'(?is)\b(?:union|intersect|except)\b|\bby(?:\b.*,)?\s*+(?!"?\w+"?\.)')


def parse_statement(sql: PlannedSql) -> exp.Expr | None:
    """None if it cannot be read. Columns that it only hands out may be missing from the tree."""
    # They are most of what an ORM sends.
    if not _USES_OUTPUTS.search(sql.text):
        sql = replace(sql, text=_LISTED_COLUMNS.sub("SELECT ", sql.text))
    words = _words(sql)
    if not words or words[0].lower() not in _VERBS:
        return None
    words[0] = "INSERT" if words[0].lower() == "replace" else words[0]
    return parse_sql("".join(words), sql.dialect)


def parse_ending(sql: PlannedSql) -> exp.Expr | None:
    """A query with only the statement's last LIMIT and OFFSET, however odd all before them is."""
    words, depth = _words(sql), 0
    for position, word in enumerate(words):
        depth += (word == "(") - (word == ")")
        if not depth and word.lower() in ("limit", "offset", "fetch"):
            return parse_sql("SELECT 1 " + "".join(words[position:]), sql.dialect)
    return None


def parse_sql(text: str, dialect: str) -> exp.Expr | None:
    """SQLite's joins need no ON, and each such would double sqlglot's time. So all become CROSS."""
    reader, kept = Dialect.get_or_raise(dialect), list[Token]()
    try:
        for token in reader.tokenize(text):
            if token.token_type == TokenType.JOIN and dialect == "sqlite":
                while kept and kept[-1].token_type in _JOIN_KINDS:
                    kept.pop()
                kept.append(Token(TokenType.CROSS, "CROSS"))
            kept.append(token)
        tree = next(filter(None, reader.parser().parse(kept, text)), None)
    except (SqlglotError, RecursionError):
        return None
    return None if isinstance(tree, exp.Command) else tree


def _words(sql: PlannedSql) -> list[str]:
    """The tokens and the gaps between them. A bound value is `?`, unless it counts rows."""
    words: list[str] = []
    done, position, previous = 0, 0, ""
    for token in tokens(sql.text):
        if token.start() < done:
            continue
        words += [" "] * bool(words and token.start() > done)
        word, done = token[0], token.end()
        if sql.placeholder and (found := sql.placeholder.match(sql.text, token.start())):
            position, value = _bound(found[0], position, sql.params)
            counts = previous in _COUNTS_ROWS and isinstance(value, int)
            word, done = f"{value:d} " if counts else "? ", found.end()
        elif word == "%" and sql.text.startswith("%%", token.start()):
            done += 1
        words.append(word)
        previous = word.lower()
    return words


def _bound(placeholder: str, position: int, params: object) -> tuple[int, object]:
    """The number of the last positional value so far, and this placeholder's value."""
    named = re.search(r"(?<=[(:@$?])\w+", placeholder)
    name = named[0] if named else ""
    if isinstance(params, Mapping):
        return position, params.get(name)
    number = int(name) if name.isdecimal() else position + 1
    known = isinstance(params, Sequence) and 0 < number <= len(params)
    return max(position, number), params[number - 1] if known else None  # type: ignore[index]
