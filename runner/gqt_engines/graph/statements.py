"""Tells GQ from index statements, and a read from a write. Nothing here needs the data."""

import re
from collections.abc import Iterator

from gqt import Source, StatementError
from gqt_engines.graph.language import syntax
from gqt_engines.graph.language.errors import parse_error
from gqt_engines.graph.language.query_parser import parse_script
from gqt_engines.lance import IndexStatement, parse_index_statement

_COMMENT = r"//[^\n]*|--[^\n]*|/\*.*?\*/"
_INDEX_STATEMENT = re.compile(
    rf"(?:\s|{_COMMENT})*+(?=(?:alter|optimize|show\s+index(?:es)?)\b)", re.IGNORECASE | re.DOTALL
)
_TOKEN = re.compile(rf"""({_COMMENT})|"(?:[^"\\]|\\.)*"|'[^']*'|/\*.*|\w+|\S""", re.DOTALL)


def parse_statement(text: str, *, writes: bool) -> syntax.Script | IndexStatement:
    """`writes` says whether it stands under `--- mutate`."""
    if leading := _INDEX_STATEMENT.match(text):
        # Its own parser does not know GQ's comments. The line ends stay, for its messages.
        statement = parse_index_statement("\n" * leading[0].count("\n") + text[leading.end() :])
        if statement:
            return statement
    script = parse_script(text)
    body = script.statement
    if body is None and not (writes and script.settings):
        cause = "a file of only settings lines" if script.settings else "the text"
        raise parse_error(f"{cause} carries no statement", 1)
    if body is not None and writes != (isinstance(body, syntax.Query) and not body.reads):
        kind, section = ("a read", "query") if writes else ("a write", "mutate")
        raise StatementError(
            f"this is {kind}", line=body.line, hint=f"put it under `--- {section}`"
        )
    return script


def split_statements(script: Source) -> Iterator[Source]:
    """A setup script's statements. Each ends at a `;`, or at the `}` that closes a query."""
    text, start, depth = script.text, None, 0
    for token in _TOKEN.finditer(text + "\n;"):
        if token[1] or (start is None and token[0] == ";"):
            continue
        start = token.start() if start is None else start
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if (token[0] in ";}" and depth <= 0) or token.start() > len(text):
            yield Source(text[start : token.end()], script.at.down(text.count("\n", 0, start)))
            start, depth = None, 0
