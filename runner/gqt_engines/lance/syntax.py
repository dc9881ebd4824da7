"""Parses the SQL that `lance` accepts, and refuses the rest by name."""

from __future__ import annotations  # sqlglot has no `Expr` before version 30.

from itertools import pairwise
from typing import ClassVar

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokens import Tokenizer as SqlTokenizer
from sqlglot.tokens import TokenType

from gqt import StatementError
from gqt.errors import nearest, shorten
from gqt.sql import tokens
from gqt_engines.lance.index_sql import IndexStatement, parse_index_statement

_CLAUSES = {
    "SELECT": {"expressions", "from_", "where", "order", "limit", "offset"},
    "INSERT": {"this", "expression"},
    "UPDATE": {"this", "expressions", "where"},
    "DELETE": {"this", "where"},
    "CREATE": {"this", "kind", "exists"},
}
_CLAUSE_NAMES = {
    "alternative": "INSERT OR ...",
    "catalog": "a qualified table name",
    "conflict": "ON CONFLICT",
    "db": "a qualified table name",
    "expression": "CREATE TABLE AS",
    "group": "GROUP BY",
    "joins": "JOIN",
    "limit_options": "PERCENT or WITH TIES",
    "locks": "FOR UPDATE",
    "order": "ORDER BY",
    "query": "a subquery",
    "sample": "TABLESAMPLE",
}
_TOO_DEEP = "the statement is nested too deeply"
_SUPPORTED = (
    "it runs CREATE TABLE, INSERT, UPDATE, DELETE, SELECT from one table, and index statements"
)


class _Lance(Dialect):
    """It has no parser of its own: that of `sqlglot[c]` is compiled, and cannot be subclassed."""

    NULL_ORDERING = "nulls_are_large"
    NORMALIZE_FUNCTIONS = "lower"

    class Tokenizer(SqlTokenizer):
        IDENTIFIERS: ClassVar[list[str | tuple[str, str]]] = ['"', "`"]


def parse(text: str) -> IndexStatement | exp.Expr:
    """An `IndexStatement`, or sqlglot's tree. Raises `StatementError`."""
    if statement := parse_index_statement(text):
        return statement
    words = [token[0].upper() for token in tokens(text)]
    _check_kind(words)
    try:
        trees = _trees(text)
    except ParseError as error:
        raise _syntax_error(error) from None
    except SqlglotError:
        raise StatementError("syntax error: a quote or a comment is not closed") from None
    except RecursionError:
        raise StatementError(_TOO_DEEP) from None
    tree, *others = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
    if others:
        raise StatementError("a step holds one statement", hint="give each its own section")
    if tree.key.upper() != words[0]:
        odd = f"this form of {words[0]}" if isinstance(tree, exp.Command) else tree.key.upper()
        raise unsupported(odd)
    check_clauses(tree, _CLAUSES[words[0]])
    return tree


def _trees(text: str) -> list[exp.Expr | None]:
    dialect = _Lance()
    found = dialect.tokenize(text)
    for before, token in pairwise(found):
        # sqlglot sees a keyword in `:from` and in `t.join`.
        written = text[token.start : token.end + 1]
        if written.isidentifier() and before.token_type in (TokenType.COLON, TokenType.DOT):
            token.token_type, token.text = TokenType.VAR, written
        # Before parsing, since each JOIN with no ON would double sqlglot's time.
        if token.token_type == TokenType.JOIN:
            raise StatementError("lance does not support JOIN", line=token.line)
    return dialect.parser().parse(found, text)


def _syntax_error(error: ParseError) -> StatementError:
    if "recursion depth" in str(error):
        return StatementError(_TOO_DEEP)
    if not error.errors:
        return StatementError("syntax error")
    first = error.errors[0]
    cause = f"syntax error at `{shorten(first['highlight'], 40)}`"
    return StatementError(cause, line=first["line"])


def _check_kind(words: list[str]) -> None:
    if not words:
        raise StatementError("the statement is empty")
    if words[0] == "CREATE" and "INDEX" in words[1:3]:
        hint = "write: ALTER TABLE <table> CREATE INDEX <name> USING btree (<column>)"
        raise unsupported(" ".join(words[: words.index("INDEX") + 1]), hint=hint)
    if words[:2] == ["DROP", "INDEX"]:
        raise unsupported("DROP INDEX", hint="write: ALTER TABLE <table> DROP INDEX <name>")
    if words[0] in ("CREATE", "DROP") and words[:2] != ["CREATE", "TABLE"]:
        raise unsupported(" ".join(words[:2]), hint=_SUPPORTED)
    if words[0] not in _CLAUSES:
        close = nearest(words[0], [*_CLAUSES, "ALTER", "OPTIMIZE", "SHOW"], cutoff=0.8)
        hint = f"did you mean `{close}`?" if close else _SUPPORTED
        raise unsupported(shorten(words[0], 40), hint=hint)


def check_clauses(node: exp.Expr, allowed: set[str]) -> None:
    """Refuse any other part of the node, so that nothing that was written is ignored."""
    for key, value in node.args.items():
        if value and key not in allowed:
            part = value[0] if isinstance(value, list) else value
            name = "table options" if key == "properties" else key.rstrip("_").upper()
            raise unsupported(_CLAUSE_NAMES.get(key, name), part)


def unsupported(what: str, node: exp.Expr | None = None, hint: str = "") -> StatementError:
    return StatementError(f"lance does not support {what}", line=line_of(node), hint=hint)


def line_of(node: exp.Expr | None) -> int:
    """The node's line in the statement, or 0. Only names and literals know theirs."""
    parts = node.walk(bfs=False) if isinstance(node, exp.Expression) else ()
    return next((part.meta["line"] for part in parts if "line" in part.meta), 0)


def text_of(node: exp.Expr) -> str:
    """The node as plans and messages spell it."""
    return str(node.sql(dialect=_Lance, comments=False))


def quoted(node: exp.Expr) -> str:
    return f"`{shorten(text_of(node), 80)}`"
