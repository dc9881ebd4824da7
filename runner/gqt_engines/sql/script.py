"""SQL text below the level of a grammar: its statements and `:name` parameters."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from gqt import Source, StatementError
from gqt.errors import suggest
from gqt.sql import tokens


def statements(scripts: Iterable[Source]) -> Iterator[Source]:
    """The statements of some scripts, each at the line where it begins."""
    for script in scripts:
        at, counted = script.at, 0
        for start, end in _spans(script.text):
            at, counted = at.down(script.text.count("\n", counted, start)), start
            yield Source(script.text[start:end], at)


def require_one(sql: str) -> None:
    """Refuse a second statement, for a driver that would run it and plan only the first."""
    for start, _ in list(_spans(sql))[1:2]:
        raise StatementError(
            "a step takes one statement, and a second begins here",
            line=sql.count("\n", 0, start) + 1,
            hint="give each statement a step of its own",
        )


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def first_word(sql: str) -> str:
    return next((token[0].upper() for token in tokens(sql)), "")


def _spans(sql: str) -> Iterator[tuple[int, int]]:
    start: int | None = None
    end = depth = 0
    routine, previous = False, ""
    for token in tokens(sql):
        word = token[0].upper()
        if word == ";" and depth <= 0:
            if start is not None:
                yield start, end
            start, depth, routine = None, 0, False
            continue
        start, end = token.start() if start is None else start, token.end()
        # The body of a trigger or function holds semicolons of its own, up to its END.
        if word in ("TRIGGER", "FUNCTION", "PROCEDURE"):
            routine = True
        elif routine and word == "BEGIN":
            depth = 1
        elif depth and word == "END" and previous == ";":
            depth = 0
        previous = word
    if start is not None:
        yield start, end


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
