"""A statement as an application sent it, less all that hangs on its bound values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from gqt import StatementError
from gqt.engine import Outline
from gqt.sql import tokens
from gqt_engines.sql.script import require_one

_ALWAYS_READ = ("update", "delete", "merge", "table", "execute")
_MAY_READ = ("select", "with", "insert", "replace", "values", "declare", "(")
_JOINING = ("join", "inner", "left", "right", "full", "cross", "natural", "outer")
_CLAUSES = ("from", "where", "group", "having", "order", "limit", "union", "set", "returning")
# Most of what an ORM sends is such a list, which is quicker to take as one piece.
_LISTED_COLUMNS = re.compile(r'(SELECT) ((?:"\w+"\."\w+", )+"\w+")(?=\.)')
_CLOSERS = {"(": ")", "[": "]"}


@dataclass(slots=True)
class _Piece:
    """A token, or a pair of brackets with all that is in them."""

    text: str
    spaced: bool = False
    bound: bool = False
    """Whether it is, or holds, a placeholder."""

    @property
    def word(self) -> str:
        return self.text.lower()


def outline(sql: str, placeholder: re.Pattern[str]) -> Outline:
    pieces = list(_pieces(sql, placeholder))
    while pieces and pieces[-1].text == ";":
        pieces.pop()
    verb = pieces[0].word if pieces else ""
    lines: list[list[_Piece]] = [[]]
    for previous, piece in pairwise([_Piece(""), *_grouped(iter(pieces))]):
        joins = piece.word in _JOINING and previous.word not in _JOINING
        if lines[-1] and piece.spaced and (joins or piece.word in _CLAUSES):
            lines.append([])
        lines[-1].append(piece)
    return Outline("select" if verb == "(" else verb, list(map(_text, lines)), _may_read(pieces))


def refuse_several(sql: str) -> None:
    """Whatever followed the first statement would not be explained, but run."""
    try:
        require_one(sql)
    except StatementError:
        raise StatementError("the text holds several statements", hint="send each alone") from None


def placeholders(sql: str, placeholder: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """Those that are outside literals, quoted names and comments."""
    done = 0
    for token in tokens(sql):
        if token.start() >= done and (found := placeholder.match(sql, token.start())):
            done = found.end()
            yield found


def _pieces(sql: str, placeholder: re.Pattern[str]) -> Iterator[_Piece]:
    done = 0
    if columns := _LISTED_COLUMNS.match(sql):
        yield from (_Piece(columns[1]), _Piece(columns[2], spaced=True))
        done = columns.end()
    for token in tokens(sql, done):
        start, end = token.span()
        if start >= done:
            found = placeholder.match(sql, start)
            yield _Piece("?" if found else token[0], start > done, bool(found))
            done = found.end() if found else end


def _may_read(pieces: list[_Piece]) -> bool:
    """Of several statements, whether any may."""
    verb = ""
    for word in (piece.word for piece in pieces):
        verb = "" if word == ";" else verb or word
        if verb in _ALWAYS_READ or (verb in _MAY_READ and word in ("from", "update", "table")):
            return True
    return False


def _grouped(pieces: Iterator[_Piece], closer: str = "") -> list[_Piece]:
    """The pieces up to the closing bracket."""
    found: list[_Piece] = []
    for piece in pieces:
        if piece.text == closer:
            break
        if piece.text in _CLOSERS:
            inner = _grouped(pieces, _CLOSERS[piece.text])
            listed = found and found[-1].word in ("in", "array")
            if listed and inner and inner[0].word not in ("select", "with", "values"):
                inner = _of_any_length(inner)
            text = piece.text + _text(inner) + _CLOSERS[piece.text]
            piece = _Piece(text, piece.spaced, any(one.bound for one in inner))
        found.append(piece)
    return _with_any_number_of_rows(found)


def _with_any_number_of_rows(pieces: list[_Piece]) -> list[_Piece]:
    start = next((n for n, piece in enumerate(pieces, 1) if piece.word == "values"), len(pieces))
    end = start
    while end < len(pieces) and pieces[end].text[0] in "(,":
        end += 1
    return [*pieces[:start], *_of_any_length(pieces[start:end]), *pieces[end:]]


def _of_any_length(pieces: list[_Piece]) -> list[_Piece]:
    """A list of bound values as `?, ...`, however many there are."""
    if not any(piece.bound for piece in pieces):
        return pieces
    items: list[list[_Piece]] = [[]]
    for piece in pieces:
        if piece.text == ",":
            items.append([])
        else:
            items[-1].append(piece)
    return [_Piece(", ".join([*dict.fromkeys(map(_text, items)), "..."]), spaced=True, bound=True)]


def _text(pieces: list[_Piece]) -> str:
    return "".join(" " * piece.spaced + piece.text for piece in pieces).lstrip()
