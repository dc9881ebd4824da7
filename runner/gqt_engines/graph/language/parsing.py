"""What the two grammars share: comments, strings, types and the wording of a syntax error."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from gqt import StatementError
from gqt.errors import listing, nearest, shorten, suggest
from gqt_engines.graph.language.errors import parse_error
from gqt_engines.graph.language.types import SCALARS, Type

# One that is left open takes all the rest, so that its end is sought only once.
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|(//[^\n]*|/\*.*?\*/)|(?:"|/\*).*', re.DOTALL)
_ESCAPED = {'"': '"', "\\": "\\", "n": "\n", "r": "\r", "t": "\t"}
_DESCRIPTIONS = {
    "$END": "the end",
    "CMP": "a comparison",
    "FIELD": "a property name",
    "FLOAT": "a number",
    "IDENT": "a name",
    "INT": "a number",
    "MEMBER": "`.`",
    "META": "`@`",
    "NAME": "a name",
    "NUMBER": "a number",
    "SOURCE": "a $variable",
    "STR": "a string",
    "TYPE": "a type name",
    "VAR": "a $variable",
    "WORD": "a word",
}


def line_of(token: Token) -> int:
    return token.line or 0


def unquote(token: Token) -> str:
    def unescape(found: re.Match[str]) -> str:
        if found[1] not in _ESCAPED:
            hint = 'the escapes are \\", \\\\, \\n, \\r and \\t'
            raise parse_error(f"unsupported escape sequence: {found[0]}", line_of(token), hint)
        return _ESCAPED[found[1]]

    return re.sub(r"\\(.)", unescape, token[1:-1], flags=re.DOTALL)


def integer(token: Token) -> int:
    if len(token) > 40 or int(token) >= 2**63:
        raise parse_error(f"invalid integer: {shorten(token, 40)} exceeds I64", line_of(token))
    return int(token)


@v_args(inline=True)
class TypeBuilder(Transformer[Token, Any]):
    def scalar(self, name: Token) -> Type:
        if name not in SCALARS:
            raise parse_error(f"unknown type `{name}`", line_of(name), suggest(name, SCALARS))
        return Type(str(name))

    def list_type(self, name: Token) -> Type:
        if name == "Blob":
            raise parse_error("list of Blob is not supported", line_of(name))
        return Type(self.scalar(name).base, is_list=True)

    def vector(self, size: Token) -> Type:
        if not 0 < integer(size) < 2**31:
            raise parse_error("Vector dimension must be greater than zero", line_of(size))
        return Type("Vector", dimensions=int(size))


def parse(
    text: str,
    grammar: str,
    builder: type[TypeBuilder],
    diagnose: Callable[[str, str, set[str], int], None] | None = None,
) -> Any:
    """`diagnose` may raise a better error, given the text before and after a syntax error."""
    # Some terminals look ahead, which they could not do across a comment.
    text = _STRING_OR_COMMENT.sub(_blank_comment, text)
    parser = _parser(grammar, builder)
    try:
        return parser.parse(text)
    except UnexpectedInput as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        position = len(text.rstrip()) if ended else error.pos_in_stream or 0
        state: Any = error.interactive_parser
        expected = state.accepts()
    before, after = text[:position], text[position:]
    line = before.count("\n") + 1
    if diagnose:
        diagnose(before, after, expected, line)
    raise _syntax_error(parser, after, expected, line)


def prepare(grammar: str, builder: type[TypeBuilder]) -> None:
    """Build the parser now, and not when it is first needed."""
    _parser(grammar, builder)


def without_strings_or_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(" ", text)


def _blank_comment(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0]


@cache
def _parser(grammar: str, builder: type[TypeBuilder]) -> Lark:
    source = Path(__file__).with_name(grammar).read_text(encoding="utf-8")
    return Lark(source, parser="lalr", transformer=builder())


def _syntax_error(parser: Lark, rest: str, expected: set[str], line: int) -> StatementError:
    wanted = sorted({_describe(parser, name) for name in expected})
    word = re.match(r"[$@]?\w+|\S", rest)
    found = f"`{shorten(word[0], 40)}`" if word else "the end of the text"
    close = word and nearest(word[0], [name[1:-1] for name in wanted if name[0] == "`"], 0.75)
    hint = f"did you mean `{close}`?" if word and close and close != word[0] else ""
    return parse_error(f"Q001: unexpected {found}; expected {listing(wanted, 12)}", line, hint)


def _describe(parser: Lark, terminal: str) -> str:
    if terminal in _DESCRIPTIONS:
        return _DESCRIPTIONS[terminal]
    pattern = parser.get_terminal(terminal).pattern
    keyword = re.search(r"[a-z_]+", pattern.value)
    return f"`{keyword[0] if keyword and pattern.type == 're' else pattern.value}`"
