"""The three pages: the changes since a base, a run, and the plans of a case."""

from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from itertools import groupby

from gqt.changes import Direction
from gqt.errors import LOG_COMMAND, visible
from gqt_runner.review.items import Group, ReviewItem, overview, verdict
from gqt_runner.review.report.cards import Card, anchor_of

_BADGES = ("failed", *Direction)


def changes_page(groups: Sequence[Group], base: str) -> str:
    tone = min((group.direction for group in groups), key=lambda one: one.rank, default="neutral")
    return _page(f"Changes since {base}", verdict(groups), tone, groups)


def run_page(groups: Sequence[Group]) -> str:
    """A run that fails has at least one item."""
    heading, tone = ("The run failed", "failed") if groups else ("The run passed", "better")
    return _page("This run, against its snapshots", heading, tone, groups)


def plans_page(items: Sequence[ReviewItem], case: str) -> str:
    return _rendered([("", items)], title="Query plans", heading=case, tone="plain", notes=[])


def _page(title: str, heading: str, tone: str, groups: Sequence[Group]) -> str:
    sections = [
        (name, [item for group in same for item in group.items])
        for name, same in groupby(groups, key=lambda group: group.title)
    ]
    return _rendered(sections, title=title, heading=heading, tone=tone, notes=overview(groups))


def _rendered(sections: Sequence[tuple[str, Sequence[ReviewItem]]], **top: object) -> str:
    from jinja2 import Environment, StrictUndefined
    from markupsafe import Markup

    anchors: set[str] = set()
    listed = [(name, [Card(one, anchor_of(one, anchors)) for one in own]) for name, own in sections]
    cards = [card for _, own in listed for card in own]
    badges = Counter(card.badge for card in cards)
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    page = environment.from_string(_own_file("page.html.jinja")).render(
        top,
        style=Markup(_own_file("page.css")),
        script=Markup(_own_file("page.js")),
        sections=listed,
        cards=cards,
        badges={badge: badges[badge] for badge in _BADGES if badges[badge]},
        kinds=dict.fromkeys(card.item.kind for card in cards),
        engines=sorted({card.item.engine for card in cards if card.item.engine}),
    )
    # The page may be printed to a log, where entities are no command.
    page = LOG_COMMAND.sub(lambda found: f"{found[0][:-1]}&#{ord(found[0][-1])};", page)
    # As ASCII, the page is right whatever the encoding of the pipe that it is printed to.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _own_file(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
