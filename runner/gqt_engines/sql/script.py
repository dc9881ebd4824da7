"""SQL text below the level of a grammar: its statements and `:name` parameters."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from gqt import Location, Source, StatementError
from gqt.errors import suggest
from gqt.sql import tokens

_WITH_BODY = re.compile(
    r"CREATE (?:OR REPLACE |TEMP |TEMPORARY )?(?:(?P<rule>RULE)|TRIGGER|FUNCTION|PROCEDURE)"
)
# After any other word, `begin` is the name of a column or an argument.
_BODY_STARTS = ("ATOMIC", "SELECT", "INSERT", "UPDATE", "DELETE", "REPLACE", "WITH", "VALUES")


class ScriptReader:
    """Steps through a script. A dump has more in it than SQL: its client's commands, and rows."""

    def __init__(self, script: Source) -> None:
        self._text = script.text
        self._position = self._counted = 0
        self._at = script.at
        # Either would hide the rest: a comment would never end, and a driver stops at a NUL.
        if "\r" in self._text and "\n" not in self._text and "--" in self._text:
            raise StatementError(
                "lines end in CR alone", line=1, hint="save the file with LF or CRLF"
            )
        if (nul := self._text.find("\0")) >= 0:
            raise StatementError(
                "SQL cannot hold a NUL character",
                line=self._text.count("\n", 0, nul) + 1,
                hint="delete it, and save the file as UTF-8",
            )

    def statement(self) -> Source | None:
        """The next one, without its semicolon."""
        span = _next_span(self._text, self._position)
        if not span:
            return None
        start, end, self._position = span
        return Source(self._text[start:end], self._place(start))

    def command(self, pattern: re.Pattern[str]) -> Source | None:
        """What comes next after any comments, if it matches."""
        first = next((t for t in tokens(self._text, self._position) if t[0] != ";"), None)
        return self._take(first and pattern.match(self._text, first.start()))

    def raw(self, pattern: re.Pattern[str]) -> Source | None:
        """What comes straight after the last semicolon, if it matches."""
        return self._take(pattern.match(self._text, self._position))

    def _take(self, found: re.Match[str] | None) -> Source | None:
        if not found:
            return None
        self._position = found.end()
        return Source(found[0], self._place(found.start()))

    def _place(self, position: int) -> Location:
        self._at = self._at.down(self._text.count("\n", self._counted, position))
        self._counted = position
        return self._at


def statements(scripts: Iterable[Source]) -> Iterator[Source]:
    """The statements of some scripts, each at the line where it begins."""
    for script in scripts:
        yield from iter(ScriptReader(script).statement, None)


def require_one(sql: str) -> None:
    """Refuse a second statement, for a driver that would run it and plan only the first."""
    if ";" not in sql and "/*" not in sql:
        return
    first = _next_span(sql, 0)
    if second := first and _next_span(sql, first[2]):
        raise StatementError(
            "a step takes one statement, and a second begins here",
            line=sql.count("\n", 0, second[0]) + 1,
            hint="give each statement a step of its own",
        )


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def first_word(sql: str) -> str:
    return next((token[0].upper() for token in tokens(sql)), "")


def _next_span(sql: str, position: int) -> tuple[int, int, int] | None:
    """Where the next statement starts and ends, and where its semicolon does.

    The body of a trigger or function holds semicolons of its own, and so do a rule's brackets.
    """
    start = end = brackets = 0
    opening: list[str] = []
    kind, in_body, previous = None, False, ""
    for token in tokens(sql, position):
        word = token[0].upper()
        if word.startswith("/*"):
            raise StatementError(
                "this comment is never closed, so nothing after it would run",
                line=sql.count("\n", 0, token.start()) + 1,
                hint="end it with */",
            )
        if word == ";" and not in_body and brackets <= 0:
            if opening:
                return start, end, token.end()
            continue
        start, end = start if opening else token.start(), token.end()
        if not kind:
            if len(opening) < 4:
                opening.append(word)
                kind = _WITH_BODY.fullmatch(" ".join(opening))
        elif kind["rule"]:
            brackets += (word == "(") - (word == ")")
        elif previous == "BEGIN" and word in _BODY_STARTS:
            in_body = True
        elif word == "END" and previous in (";", "ATOMIC"):
            in_body = False
        previous = word
    return (start, end, len(sql)) if opening else None


def bind(
    sql: str,
    params: Mapping[str, object],
    placeholder: Callable[[str], str],
    escape: Callable[[str], str] = str,
) -> tuple[str, dict[str, object]]:
    """The text with each `:name` as the driver spells it, and the values that it uses.

    `escape` is applied to all other text, for a driver that gives `%` a meaning.
    """
    pieces, used, done = [], {}, 0
    for token in tokens(sql):
        if token.lastgroup == "param":
            name = token[0][1:]
            if name not in params:
                raise StatementError(
                    f"parameter `:{name}` has no value",
                    line=sql.count("\n", 0, token.start()) + 1,
                    hint=suggest(name, params) or "give it one under `--- params`",
                )
            used[name] = params[name]
            pieces += [escape(sql[done : token.start()]), placeholder(name)]
            done = token.end()
    return "".join([*pieces, escape(sql[done:])]), used
