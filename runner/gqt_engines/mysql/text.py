"""MySQL's own ways of writing SQL: escapes, comments, placeholders, and what `mysqldump` adds."""

import re
from collections.abc import Iterator

from gqt import GqtError, Source
from gqt_engines.sql import ScriptReader

DIALECT = "mysql"
PLACEHOLDER = re.compile(r"(?<!%)%(?:\([^)]+\))?s")

STRING = r"""'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.|"")*+\""""
NAME = r"`(?:[^`]|``)*+`"
_LINE_COMMENT = r"(?:\#|--(?=\s|$))[^\n]*"
_QUOTED_OR_COMMENT = rf"{STRING}|{NAME}|{_LINE_COMMENT}|/\*.*?\*/"
_PECULIAR = re.compile(f"{_QUOTED_OR_COMMENT}|--", re.DOTALL)
# The server runs what stands in /*! ... */, and MariaDB what stands in /*M! ... */ too.
_GAP = re.compile(rf"(?:\s+|{_LINE_COMMENT}|/\*(?:M!999999|(?!M?!)).*?\*/)*+", re.DOTALL)
_DELIMITER = re.compile(r"(?i)DELIMITER[ \t]+\S+")
_OPENING = r"(?is)(?:/\*M?!\d*\s*)?"
_USE = re.compile(rf"{_OPENING}USE\b\s*(\S+)")
_BEYOND_ONE_DATABASE = re.compile(
    rf"{_OPENING}(?:(?:CREATE|DROP|ALTER)\s+(?:DATABASE|SCHEMA)\b|CHANGE\s+(?:MASTER|REPLICATION)\b"
    r"|SET\s+(?:@@GLOBAL\.GTID_PURGED|GLOBAL\s+gtid_slave_pos|@@SESSION\.SQL_LOG_BIN)\b)"
)
_ACCOUNT = rf"(?:{NAME}|'[^']*'|[\w.%-]+)"
_DEFINER = re.compile(
    rf"{_OPENING}((?:CREATE|ALGORITHM)\b[^(]*?)\bDEFINER\s*=\s*{_ACCOUNT}@{_ACCOUNT}"
)


def in_standard_spelling(sql: str) -> str:
    """The same statement, with strings and comments that end where any other SQL's would."""
    return _PECULIAR.sub(_standard, sql)


def _standard(found: re.Match[str]) -> str:
    text, first = found[0], found[0][0]
    if first in "'\"":
        return re.sub(r"(?s)\\(.)", lambda pair: first * 2 if pair[1] == first else pair[0], text)
    if first == "#":
        return "-- " + text[1:]
    # With no space after them, two minus signs begin no comment.
    following = found.string[found.end() : found.end() + 1]
    return "- -" if text == "--" and following.strip() else text


def unquoted(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0]) if name[0] in '`"' else name


def script_statements(script: Source) -> Iterator[Source]:
    """As the `mysql` client would send them, less what a dump says of its database and accounts."""
    reader, delimiter, database = ScriptReader(script), ";", None
    while reader.raw(_GAP):
        if command := reader.raw(_DELIMITER):
            delimiter = command.text.split()[1]
            continue
        ending = re.escape(delimiter)
        body = rf"(?s)(?:(?!{ending})(?:\w++|{_QUOTED_OR_COMMENT}|.))++"
        statement = reader.raw(re.compile(body))
        if not reader.raw(re.compile(ending)) and not statement:
            return
        if not statement or _BEYOND_ONE_DATABASE.match(statement.text):
            continue
        if use := _USE.match(statement.text):
            if database not in (None, use[1]):
                cause = f"a fixture is one database, and this uses both {database} and {use[1]}"
                raise GqtError(cause, statement.at, "dump one database alone")
            database = use[1]
        elif definer := _DEFINER.match(statement.text):
            text = statement.text
            yield Source(text[: definer.end(1)] + text[definer.end() :], statement.at)
        else:
            yield statement
