"""The index statements, spelled as lance-spark spells them. `maintenance` carries them out."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from gqt import StatementError
from gqt.errors import shorten, suggest
from gqt.sql import tokens
from gqt_engines.lance.facts import SCALAR_KINDS, SYSTEM_INDEXES

_METHODS = {kind: kind for kind in SCALAR_KINDS.values()} | {"fts": "inverted"}
_INT32_MAX = 2**31 - 1


@dataclass(frozen=True, slots=True)
class IndexStatement:
    action: Literal["CREATE INDEX", "DROP INDEX", "OPTIMIZE INDEX", "OPTIMIZE", "SHOW INDEXES"]
    table: str
    index: str | None = None
    kind: str = ""
    column: str = ""
    train: bool = True
    num_indices_to_merge: int | None = None

    @property
    def writes(self) -> bool:
        return self.action != "SHOW INDEXES"


def parse_index_statement(text: str) -> IndexStatement | None:
    """The statement, or None if it does not begin with ALTER, SHOW or OPTIMIZE.

    Raises `StatementError` for whatever can be refused without seeing the table.
    """
    first = next(tokens(text), None)
    if first is None or first[0].casefold() not in ("alter", "show", "optimize"):
        return None
    words = _Words(text)
    if words.take("OPTIMIZE"):
        statement = IndexStatement("OPTIMIZE", words.name("a table"))
    elif words.take("SHOW"):
        words.expect("INDEXES", "INDEX")
        words.expect("FROM", "IN")
        statement = IndexStatement("SHOW INDEXES", words.name("a table"))
    else:
        statement = _alter(words)
    words.take(";")
    if words.next:
        raise words.unexpected("the end of the statement")
    return statement


class _Words:
    """A cursor over a statement's tokens."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._rest = tokens(text)
        self.next = next(self._rest, None)
        self._last = self.next

    def advance(self) -> re.Match[str]:
        if self.next is None:
            raise self.error("the statement ends too soon")
        self._last, self.next = self.next, next(self._rest, None)
        return self._last

    def take(self, word: str) -> bool:
        found = self.next is not None and self.next[0].casefold() == word.casefold()
        if found:
            self.advance()
        return found

    def expect(self, *words: str) -> str:
        for word in words:
            if self.take(word):
                return word
        raise self.unexpected(" or ".join(f"`{word}`" for word in words))

    def name(self, of: str) -> str:
        if self.next and self.next.lastgroup == "word":
            return self.advance()[0]
        if self.next and self.next.lastgroup == "quoted" and len(self.next[0]) > 2:
            quoted = self.advance()[0]
            return quoted[1:-1].replace(quoted[0] * 2, quoted[0])
        raise self.unexpected(f"the name of {of}")

    def value(self) -> str:
        """An option's value as written: everything up to the next `,` or `)`."""
        written = []
        while self.next and self.next[0] not in (",", ")"):
            written.append(self.advance())
        if not written:
            raise self.unexpected("a value")
        return self._text[written[0].start() : written[-1].end()]

    def unexpected(self, wanted: str) -> StatementError:
        found = f"`{shorten(self.advance()[0], 40)}`" if self.next else "nothing"
        return self.error(f"expected {wanted}, found {found}")

    def error(self, cause: str, hint: str = "") -> StatementError:
        """An error at the token that was read last."""
        line = self._text.count("\n", 0, self._last.start() if self._last else 0) + 1
        return StatementError(cause, line=line, hint=hint)


def _alter(words: _Words) -> IndexStatement:
    words.expect("ALTER")
    words.expect("TABLE")
    table = words.name("a table")
    verb = words.expect("CREATE", "DROP", "OPTIMIZE")
    words.expect("INDEX")
    if verb == "DROP":
        return IndexStatement("DROP INDEX", table, _index_name(words))
    if verb == "OPTIMIZE":
        named = words.next is not None and words.next[0].casefold() not in ("with", ";")
        index = _index_name(words) if named else None
        options = _options(words, "num_indices_to_merge")
        return IndexStatement("OPTIMIZE INDEX", table, index, **options)
    index = _index_name(words)
    words.expect("USING")
    method = words.name("an index method")
    if method.casefold() not in _METHODS:
        raise words.error(f"unknown index method `{method}`", suggest(method, _METHODS))
    words.expect("(")
    column = words.name("a column")
    if words.take(","):
        raise words.error("a Lance index has one column", "create one index for each column")
    words.expect(")")
    kind = _METHODS[method.casefold()]
    return IndexStatement("CREATE INDEX", table, index, kind, column, **_options(words, "train"))


def _index_name(words: _Words) -> str:
    name = words.name("an index")
    # Lance would drop one when asked, and then return wrong rows.
    if name.casefold() in SYSTEM_INDEXES:
        hint = "Lance maintains it by itself; `SHOW INDEXES` lists the indexes that are yours"
        raise words.error(f"`{name}` is a system index", hint)
    return name


def _options(words: _Words, known: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if not words.take("WITH"):
        return options
    words.expect("(")
    while True:
        written = words.name("an option")
        name = written.casefold()
        if name == "retrain":
            hint = "to rebuild an index whole, run its CREATE INDEX again"
            raise words.error("the option `retrain` does nothing for scalar indexes", hint)
        if name != known:
            raise words.error(f"unknown option `{written}`", suggest(written, [known]))
        if name in options:
            raise words.error(f"the option `{name}` is given twice")
        words.expect("=")
        options[name] = _flag(words, name) if name == "train" else _count(words, name)
        if words.expect(",", ")") == ")":
            return options


def _flag(words: _Words, option: str) -> bool:
    value = words.value()
    if value.casefold() not in ("true", "false"):
        raise words.error(f"`{option}` takes true or false, not {shorten(value, 40)}")
    return value.casefold() == "true"


def _count(words: _Words, option: str) -> int:
    value = words.value()
    if not re.fullmatch(r"[0-9]{1,20}", value) or int(value) > _INT32_MAX:
        wanted = f"a whole number from 0 to {_INT32_MAX}"
        raise words.error(f"`{option}` takes {wanted}, not {shorten(value, 40)}")
    return int(value)
