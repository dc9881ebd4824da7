"""Reading a Markdown page, and writing new lines into one of its blocks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from gqt import GqtError, Location, Source
from gqt.case import Section
from gqt.errors import suggest
from gqt.text import decode

if TYPE_CHECKING:
    from markdown_it.token import Token

FAILURES = ("failure", "error")
_SHOWN = ("plan", "logical", "memo", "explain", *FAILURES)
_ARGUMENTS = ("output", "case", "query", "engine", "as")
_MARK = re.compile(r"(?is)<!--\s*gqt(?:[\s:]+|[-_](?=output|ignore))(\w*)(.*?)-->")


@dataclass(frozen=True, slots=True)
class FencedBlock:
    """A fenced block."""

    at: Location
    """Its opening fence."""
    text: str
    fence: str


@dataclass(frozen=True, slots=True)
class Output:
    block: FencedBlock
    at: Location
    """Its mark."""
    arguments: dict[str, str]
    case: FencedBlock | None
    """The `gqt` block that it is the output of, unless it names a file."""

    @property
    def kind(self) -> str:
        return self.arguments["output"]


@dataclass(slots=True)
class Page:
    path: Path
    data: bytes
    cases: list[FencedBlock] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    spans: list[Source] = field(default_factory=list)
    """What stands in backticks."""
    ignored: list[str] = field(default_factory=list)
    mistakes: list[GqtError] = field(default_factory=list)
    unclosed: GqtError | None = None
    """About the first block that shows a closing fence to be missing, there or further up."""

    def is_meant_to_fail(self, case: FencedBlock, engine: str) -> bool:
        failures = (one for one in self.outputs if one.case is case and one.kind in FAILURES)
        return any(one.arguments.get("engine", engine) == engine for one in failures)

    def refilled(self, block: FencedBlock, lines: list[str]) -> bytes:
        """The page with these lines in the block, indented and ended as its fence is."""
        if any(line.lstrip().startswith(block.fence) for line in lines):
            raise GqtError("the output would close its block", block.at, "use a longer fence")
        old = self.data.splitlines(keepends=True)
        opening = old[block.at.line - 1]
        indent = opening[: opening.index(block.fence.encode())]
        ending = opening[len(opening.rstrip(b"\r\n")) :]
        new = [(indent + line.encode()).rstrip(b" ") + ending for line in lines]
        old[block.at.line : block.at.line + block.text.count("\n")] = new
        return b"".join(old)


def read_page(path: Path) -> Page:
    from markdown_it import MarkdownIt

    try:
        page = Page(path, path.read_bytes())
    except OSError as error:
        raise GqtError(f"cannot read the file: {error.strerror}", Location(path)) from None
    text = decode(page.data, path)
    lines = re.split(r"\r|\n", text)
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    page.unclosed = next(_unclosed(path, tokens), None)
    page.mistakes += [page.unclosed] if page.unclosed else []
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if token.type == "fence" and _language(token) == "gqt":
            page.cases.append(_block(path, token))
        elif token.type == "html_block":
            _read_marks(page, token, token.content, following)
        elif token.type == "inline":
            page.spans += _spans(path, token, lines)
            for child in token.children or ():
                if child.type == "html_inline":
                    _read_marks(page, token, child.content, None)
    return page


def _language(fence: "Token") -> str:
    return next(iter(fence.info.lower().split()), "")


def _first_line(token: "Token") -> int:
    assert token.map
    return token.map[0] + 1


def _block(path: Path, fence: "Token") -> FencedBlock:
    return FencedBlock(Location(path, _first_line(fence)), fence.content, fence.markup)


def _unclosed(path: Path, tokens: list["Token"]) -> Iterator[GqtError]:
    """A block that is never closed runs to the end of the page, or of the next block."""
    for token in tokens:
        if token.type == "fence":
            assert token.map
            lines = len(re.findall(r".*\n|.+", token.content))
            opens_another = re.search(rf"(?m)^ {{0,3}}{token.markup}+[^`\n]*$", token.content)
            if opens_another or token.map[1] - token.map[0] != lines + 2:
                hint = f"end it with {token.markup}, or else an earlier block that lacks its end"
                yield GqtError("this block is never closed", _block(path, token).at, hint)


def _spans(path: Path, inline: "Token", lines: list[str]) -> Iterator[Source]:
    """The parser gives the lines of a paragraph, and not of what is in it."""
    assert inline.map
    numbers = range(*inline.map)
    for child in inline.children or ():
        if child.type == "code_inline":
            holding = (number for number in numbers if f"`{child.content}`" in lines[number])
            yield Source(child.content, Location(path, next(holding, numbers[0]) + 1))


def _read_marks(page: Page, token: "Token", html: str, following: "Token | None") -> None:
    for mark in _MARK.finditer(html):
        at = Location(page.path, _first_line(token) + html.count("\n", 0, mark.start()))
        try:
            if mark[1] == "ignore":
                page.ignored += mark[2].removeprefix(":").split()
            elif mark[1] == "output":
                # Within other HTML, the next token is some block further down.
                below = None if html[mark.end() :].strip() else following
                page.outputs.append(_output(page, mark[1] + mark[2], at, below))
            else:
                hint = suggest(mark[1], ("output", "ignore"))
                raise GqtError(f"unknown mark `gqt {mark[1]}`", at, hint)
        except GqtError as error:
            page.mistakes.append(error)


def _output(page: Page, text: str, at: Location, fence: "Token | None") -> Output:
    arguments = Section("", " ".join(text.split()), at, Source("", at)).arguments(_ARGUMENTS)
    if (kind := arguments["output"]) not in _SHOWN:
        raise GqtError(f"unknown output `{kind}`", at, suggest(kind, _SHOWN))
    if fence is None or fence.type != "fence" or _language(fence) == "gqt":
        hint = "put the mark after a blank line, alone, and right above a fenced `text` block"
        raise GqtError("no output block follows this mark", at, hint)
    block = _block(page.path, fence)
    if "case" in arguments:
        return Output(block, at, arguments, None)
    if not page.cases:
        hint = "put a `gqt` block above it, or name a file with `case: PATH`"
        raise GqtError("this output belongs to no case", at, hint)
    return Output(block, at, arguments, page.cases[-1])
