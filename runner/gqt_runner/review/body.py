"""Reading the "Snapshot changes" section of a pull request's body."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token

TITLE = "Snapshot changes"
PLACEHOLDER = "TODO"

_UNFILLED = re.compile(rf"\b(?:{PLACEHOLDER}|TBD|FIXME)\b|^\W*(?i:todo|tbd)\b")
_LABEL = re.compile(r"(?i)\b(?:reason|why)\b[*_]*\s*[:?]")
_PATH_LIKE = re.compile(r"/|::|\w\.\w{2,}$|\*\w|\w\*")
_FILLERS = {"and", "also", "changed", "changes", "no", "none", "not", "applicable", "on", "updated"}


@dataclass(slots=True)
class Passage:
    """A paragraph, a table row, or a list item without the lists inside it."""

    depth: int
    spans: list[str] = field(default_factory=list)
    prose: str = ""

    @property
    def names(self) -> list[str]:
        """A bare word is a name only where it leads, since a query may be called `all`."""
        words = [_bare(word) for word in self.prose.split()]
        return [*self.spans, *self._leading(), *filter(_PATH_LIKE.search, words)]

    def _leading(self) -> list[str]:
        """The names before a colon or a dash, or alone. They may have spaces in them."""
        lead, *rest = re.split(r"(?<!:):(?!:)|\s[-|\u2013\u2014]\s", self.prose, maxsplit=1)
        names = [_bare(name.strip()) for name in lead.split(",")]
        return [n for n in names if n and (" " not in n or (rest and _PATH_LIKE.search(n)))]

    @property
    def unfilled(self) -> bool:
        return bool(_UNFILLED.search(_LABEL.sub("", self.prose)))

    def explains(self, phrases: Sequence[str]) -> bool:
        """Whether it has words of its own, besides these phrases."""
        prose = _LABEL.sub(" ", self.prose)
        for phrase in sorted((one for one in phrases if one in prose), key=len, reverse=True):
            prose = re.sub(rf"(?<!\w){re.escape(phrase)}(?!\w)", " ", prose)
        plain = [word for word in prose.split() if not _PATH_LIKE.search(_bare(word))]
        words = [_bare(word) for word in plain if re.search(r"[^\W\d_]{2}", word)]
        # Chinese, Japanese and Thai put no spaces between words.
        unspaced = re.search(r"[\u0e00-\u0e7f\u3040-\u9fff]{4}", prose)
        telling = len(words) > 1 and any(word.lower() not in _FILLERS for word in words)
        return bool(telling or unspaced) and not self.unfilled


def _bare(word: str) -> str:
    word = word.lstrip("([\"'").rstrip(".,;:!?)\"'")
    return re.sub(r"^(\*\*|__)([^*]+?):?\1$", r"\2", word)


def section(body: str) -> list[Passage] | None:
    """None if there is no such section. Comments and code blocks are left out."""
    # With emphasis on, the stars of a glob would be read as markup.
    tokens = MarkdownIt("commonmark").enable("table").disable("emphasis").parse(body)
    passages: list[Passage] | None = None
    level = 0
    for rank, passage in _passages(tokens):
        title = re.sub(r"[\W_]+", " ", " ".join([passage.prose, *passage.spans])).strip()
        if title.lower() == TITLE.lower() and not passage.depth:
            passages, level = passages or [], rank or 6
        elif rank and rank <= level:
            level = 0
        elif level and passages is not None:
            passages.append(passage)
    return passages


def _passages(tokens: list[Token]) -> Iterator[tuple[int, Passage]]:
    """Each block, with its level if it is a heading."""
    found: list[tuple[int, Passage]] = []
    holders: list[Passage] = []
    rank = 0
    for token in tokens:
        if token.type in ("list_item_open", "tr_open"):
            holders.append(Passage(len(holders) + 1))
            found.append((0, holders[-1]))
        elif token.type in ("list_item_close", "tr_close"):
            holders.pop()
        elif token.type in ("heading_open", "heading_close"):
            rank = int(token.tag[1]) if token.nesting > 0 else 0
        elif token.type == "inline":
            if not holders:
                found.append((rank, Passage(0)))
            _fill(holders[-1] if holders else found[-1][1], token)
    return (one for one in found if one[1].spans or one[1].prose)


def _fill(passage: Passage, inline: Token) -> None:
    prose = ""
    for token in inline.children or ():
        if token.type == "code_inline":
            passage.spans.append(token.content)
        prose += token.content if token.type == "text" else " "
    passage.prose = " | ".join(
        filter(None, [passage.prose, re.sub(r"^\[[ xX]\]", "", prose).strip()])
    )


def neighbours(passages: Sequence[Passage], position: int) -> Iterator[Passage]:
    """The blocks that may hold the reason for one that only lists names."""
    depth, after = passages[position].depth, passages[position + 1 :]
    if after and (after[0].depth > depth or not depth):
        yield after[0]
    closing = next((passage for passage in after if not passage.depth), None)
    if closing and _LABEL.match(closing.prose.lstrip("*_")):
        yield closing
    for passage in reversed(passages[:position]):
        if passage.depth < depth:
            depth = passage.depth
            yield passage
