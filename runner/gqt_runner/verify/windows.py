"""What a query's text says about the order and the number of its rows."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from gqt import Column, Statement
from gqt.sql import tokens as sql_tokens

_GQ_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:[^"\\]|\\.)*"|\$?[\w.@]+|\S)', re.DOTALL)

_SUMS = re.compile(r"sum|total|avg|mean|stddev\w*|variance|(?:var|covar|regr)_\w+|corr")
_ORDER_BOUND = re.compile(
    r"group_concat|listagg|\w+_agg|json_group_\w+|list|collect_\w+|any_value|arbitrary|first|last"
    r"|(?:first|last|nth)_value|arg_?(?:min|max)|(?:min|max)_by|row_number|ntile|lag|lead"
)
_VOLATILE = re.compile(
    r"rand|random\w*|\w*uuid\w*|now|(?:current|clock|statement|transaction)_timestamp|tablesample"
)
_FRAME = re.compile(r"(?:between|unbounded|\d+|:\w+)$")
_AGGREGATES = ("count", "sum", "avg", "min", "max")
_CUTS = ("limit", "offset", "fetch")
_BEFORE_A_TABLE = ("from", "join", "lateral", "as", "materialized", "in")


@dataclass(frozen=True, slots=True)
class Window:
    uncut: str
    """The text without its limit and offset."""
    ordered: bool = False
    limited: bool = False
    offset: int | None = 0
    """None if it is not a plain number."""
    tiebroken: Callable[[Sequence[Column], bool], str] | None = None
    """`uncut` with ties put in the order of these columns, descending or not. None: no ties."""
    sums: bool = False
    """Whether it adds numbers up, in an order that is the plan's to choose."""
    inner_cut: bool = False
    never_cut: str | None = None
    """The text without any limit, inner ones too, where taking them away leaves its sense."""
    open_values: str = ""
    """Why a value may rightly depend on the plan, if one may."""
    graph: bool = False
    volatile: bool = False
    """Whether it reads the clock or draws random numbers."""

    def capped(self, text: str, most: int) -> str:
        """A text that has no limit, with this one."""
        if not self.graph:
            return f"{text}\nLIMIT {most}"
        end = _gq_tokens(text)[-1].start
        return f"{text[:end]} limit {most} {text[end:]}"


@dataclass(frozen=True, slots=True)
class _Token:
    text: str
    start: int
    end: int
    opener: int
    """The number of the bracket that it is within, or -1."""

    @property
    def word(self) -> str:
        return self.text.lower()


def window_of(statement: Statement, language: str) -> Window:
    if language == "gq":
        return _gq_window(statement.text)
    return _sql_window(statement.text, statement.params)


def _gq_tokens(text: str) -> list[_Token]:
    return _tokens(found for found in _GQ_TOKEN.finditer(text) if found[1])


def _tokens(matches: Iterable[re.Match[str]]) -> list[_Token]:
    tokens: list[_Token] = []
    openers = [-1]
    for found in matches:
        if found[0] in (")", "}") and len(openers) > 1:
            openers.pop()
        tokens.append(_Token(found[0], found.start(), found.end(), openers[-1]))
        if found[0] in ("(", "{"):
            openers.append(len(tokens) - 1)
    return tokens


def _pairs(tokens: list[_Token]) -> list[tuple[_Token, _Token]]:
    return list(pairwise(tokens))


def _calls(tokens: list[_Token]) -> list[str]:
    return [token.word for token, following in _pairs(tokens) if following.text == "("]


def _keywords(tokens: list[_Token]) -> list[str]:
    return [token.word for token in tokens if token.word in ("current_timestamp", "tablesample")]


def _sql_window(text: str, params: Mapping[str, Any]) -> Window:
    tokens = [token for token in _tokens(sql_tokens(text)) if token.text != ";"]
    cuts: dict[int, list[_Token]] = {}
    for token, following in _pairs(tokens):
        if token.opener not in cuts and token.word in _CUTS and _begins_a_count(following):
            cuts[token.opener] = [
                one for one in _clause(tokens, token.opener) if one.end > token.start
            ]
    cut = cuts.get(-1, [])
    kept = tokens[: len(tokens) - len(cut)]
    uncut = text[: kept[-1].end] if kept else text
    pairs = [(one.word, other.word, one.opener) for one, other in _pairs(kept)]
    ordered = ("order", "by", -1) in pairs
    inner = [opener for opener in cuts if opener >= 0]

    def tiebroken(columns: Sequence[Column], descending: bool) -> str:
        way = "DESC NULLS LAST" if descending else "ASC NULLS FIRST"
        return uncut + "".join(f", {number} {way}" for number in range(1, len(columns) + 1))

    bound = [name for name in _calls(tokens) if _ORDER_BOUND.fullmatch(name)]
    bound += ["DISTINCT ON" for pair in pairs if pair[:2] == ("distinct", "on")]
    bound += [
        "ROWS" for one, other, at in pairs if one == "rows" and at >= 0 and _FRAME.match(other)
    ]
    tables = all(opener and tokens[opener - 1].word in _BEFORE_A_TABLE for opener in inner)
    return Window(
        uncut,
        ordered,
        bool(cut),
        _offset(cut, params),
        tiebroken if ordered else None,
        any(map(_SUMS.fullmatch, _calls(tokens))),
        bool(inner),
        _without(uncut, [cuts[opener] for opener in inner]) if tables else None,
        f"`{bound[0]}` depends on the order in which rows are read" if bound else "",
        volatile=any(map(_VOLATILE.fullmatch, [*_calls(tokens), *_keywords(tokens)])),
    )


def _begins_a_count(token: _Token) -> bool:
    """Or else the word before it is the name of a column."""
    return token.text[0] in "0123456789:(-" or token.word in ("first", "next", "all", "cast")


def _clause(tokens: list[_Token], opener: int) -> list[_Token]:
    """All that is within a bracket, at any depth."""
    inside = tokens[opener + 1 :]
    end = next((n for n, token in enumerate(inside) if token.opener < opener), len(inside))
    return inside[:end]


def _without(text: str, spans: list[list[_Token]]) -> str:
    for span in spans:
        start, end = span[0].start, span[-1].end
        text = text[:start] + " " * (end - start) + text[end:]
    return text


def _offset(cut: list[_Token], params: Mapping[str, Any]) -> int | None:
    words = " ".join(token.text for token in cut)
    given = re.search(r"(?i)\boffset (.+?)(?: rows?\b| limit | fetch |$)|^limit (.+?) ,", words)
    if not given:
        return 0
    text = given[1] or given[2]
    value = str(params.get(text[1:]) if text.startswith(":") else text)
    return int(value) if value.isdecimal() else None


def _gq_window(text: str) -> Window:
    tokens = _gq_tokens(text)
    blocks = {one.text: n + 1 for n, (one, two) in enumerate(_pairs(tokens)) if two.text == "{"}
    limits = [
        [one, two] for one, two in _pairs(tokens) if one.text == "limit" and two.text.isdigit()
    ]
    uncut = _without(text, limits)
    returned = _clause(tokens, blocks["return"]) if "return" in blocks else []
    aliases = {two.text for one, two in _pairs(returned) if one.text == "as"}

    def tiebroken(columns: Sequence[Column], descending: bool) -> str:
        names = [column.name for column in columns]
        keys = [n if n in aliases else f"${n}" for n in names if n in aliases or "." in n]
        end = _clause(tokens, blocks["order"])[-1].end
        added = "".join(f", {key} {'desc' if descending else 'asc'}" for key in keys)
        return uncut[:end] + added + uncut[end:]

    # GQ breaks ties by id, except among the groups of an aggregate.
    may_tie = "order" in blocks and any(name in _AGGREGATES for name in _calls(returned))
    return Window(
        uncut,
        ordered="order" in blocks,
        limited=bool(limits),
        tiebroken=tiebroken if may_tie else None,
        sums=any(map(_SUMS.fullmatch, _calls(tokens))),
        open_values="`nearest` is approximate" if "nearest" in _calls(tokens) else "",
        graph=True,
    )
