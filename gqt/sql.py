"""The tokens of SQL, in any dialect.

sqlglot's tokenizer would slow a passing SQLite case, which needs no sqlglot otherwise: it measured
180 ms to import, and seven times as long as this one on a query of 30 words.
"""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""
      (?P<comment> --[^\n]* | /\*.*?\*/ )
    | (?P<string> [eE]'(?:[^'\\]|\\.|'')*' | '(?:[^']|'')*'
                | \$(?P<tag>(?:[A-Za-z_]\w*)?)\$.*?\$(?P=tag)\$ )
    | (?P<quoted> "[^"]*(?:""[^"]*)*" | `(?:[^`]|``)*` )
    | (?P<param> (?<![:\w]):[A-Za-z_]\w* )
    | (?P<word> \w[\w$]* )
    | (?P<mark> /\*.* | \S )  # An open comment is one token, so that its end is sought only once.
    """,
    re.VERBOSE | re.DOTALL,
)
# With no groups to fill but its own and a dollar quote's, it takes half the time.
_TOKEN_TEXT = re.compile(
    "({}\n)".format(re.sub(r"\?P<(?!tag)\w+>", "?:", _TOKEN.pattern)), _TOKEN.flags
)


def token_texts(sql: str) -> list[str]:
    """The text of each of `tokens`, for the path of a passing case."""
    if "--" in sql or "/*" in sql:
        return [token[0] for token in tokens(sql)]
    return [text for text, _ in _TOKEN_TEXT.findall(sql)]


def tokens(sql: str, start: int = 0) -> Iterator[re.Match[str]]:
    """Every token but comments. `lastgroup` is string, quoted, param, word or mark."""
    return (token for token in _TOKEN.finditer(sql, start) if token.lastgroup != "comment")
