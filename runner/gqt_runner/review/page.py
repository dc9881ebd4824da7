"""Review items as one HTML page that needs nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from gqt.errors import printable, shorten
from gqt.plan import Node, label, walk
from gqt.snapshot import Entry
from gqt_runner.review.items import Group, ReviewItem, headline

_MOST_OPEN = 3
_MOST_DRAWN = 2_000
_MOST_NODES = 400
_MOST_DEPTH = 20
_MOST_SENTENCES = 100
_MOST_QUERY = 5_000


@dataclass(frozen=True, slots=True)
class Row:
    depth: int
    text: str
    marked: bool = False
    folded: "list[Row]" = field(default_factory=list)
    """The nodes below, if none of them changed."""


@dataclass(frozen=True, slots=True)
class Tree:
    rows: list[Row]
    cut: int


def as_html(groups: Sequence[Group], title: str) -> str:
    from jinja2 import Environment, StrictUndefined

    items = [item for group in groups for item in group.items]
    drawn = {id(item) for item in items[:_MOST_DRAWN]}
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    template = files(__package__).joinpath("page.html.jinja").read_text("utf-8")
    page = environment.from_string(template).render(
        title=title,
        headline=headline(groups),
        groups=groups,
        kinds=dict.fromkeys(group.kind for group in groups),
        engines=sorted({item.engine for item in items if item.engine}),
        trees=lambda item: _trees(item) if id(item) in drawn else None,
        query_text=_query_text,
        most_open=_MOST_OPEN,
        most_sentences=_MOST_SENTENCES,
    )
    # As ASCII, the page is right whatever the encoding of the pipe that it is printed to.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _query_text(item: ReviewItem) -> str:
    query = (item.new or item.old or {}).get("query", "")
    return shorten(query if isinstance(query, str) else "\n".join(query), _MOST_QUERY)


def _trees(item: ReviewItem) -> tuple[Tree | None, Tree | None] | None:
    old = _tree(item.old, {id(one.old) for one in item.differences if one.old})
    new = _tree(item.new, {id(one.new) for one in item.differences if one.new})
    return (old, new) if old or new else None


def _tree(entry: Entry | None, marked: set[int]) -> Tree | None:
    root = (entry or {}).get("physical_plan")
    if not root:
        return None
    nodes = list(walk(root))
    # With no mark, nothing is folded: the whole of such a plan is new, gone or only background.
    changed = set(marked or map(id, nodes))
    for node in reversed(nodes):
        if any(id(child) in changed for child in node.get("inputs", ())):
            changed.add(id(node))
    rows, room = [], _MOST_NODES
    for depth, node in _outline(root, changed):
        if room <= 0:
            break
        below = [] if id(node) in changed else list(_outline(node))[1 : min(room, _MOST_NODES // 8)]
        folded = [Row(min(depth + down, _MOST_DEPTH), label(one)) for down, one in below]
        rows.append(Row(min(depth, _MOST_DEPTH), label(node), id(node) in marked, folded))
        room -= 1 + len(folded)
    return Tree(rows, len(nodes) - (_MOST_NODES - room))


def _outline(root: Node, opened: set[int] | None = None) -> Iterator[tuple[int, Node]]:
    """Each node with its depth. If `opened` is given, only the inputs of those are entered."""
    stack = [(0, root)]
    while stack:
        depth, node = stack.pop()
        yield depth, node
        if opened is None or id(node) in opened:
            stack += [(depth + 1, child) for child in reversed(node.get("inputs", ()))]
