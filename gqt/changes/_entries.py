"""Comparing two snapshots, entry by entry."""

from collections.abc import Iterator, Mapping, Sequence

from gqt.case import list_differences, spell
from gqt.changes._at_size import size_differences, without_size
from gqt.changes._costs import document_change
from gqt.changes._direction import directed_change
from gqt.changes._documents import deltas
from gqt.changes._model import Change, Difference, Direction, Severity
from gqt.changes._query_text import query_differences
from gqt.changes._sections import Sections
from gqt.changes._trees import tree_differences
from gqt.changes._values import arrow, field_sentences
from gqt.changes._work import without_work, work_differences
from gqt.errors import shorten
from gqt.plan import IndexStatus
from gqt.snapshot import Entry
from gqt.text import deep_nesting, same


def compare(
    old: Mapping[str, Entry],
    new: Mapping[str, Entry],
    sections: Sections | None = None,
    *,
    upgraded: bool = False,
) -> list[Change]:
    """A change for each query whose entries differ, worst first. `sections` are a corpus's."""
    gone = (Difference("removed", "the query is gone"),)
    changes = [Change(key, gone, old=old[key]) for key in old if key not in new]
    lost_any = bool(changes)
    with deep_nesting():
        for key, entry in new.items():
            if key not in old:
                changes.append(_new_query(key, entry, lost_any))
            elif change := _change(key, old[key], entry, sections or {}, upgraded):
                changes.append(change)
    return sorted(changes, key=lambda change: change.rank)


def _new_query(key: str, entry: Entry, lost_any: bool) -> Change:
    """Beside one that is gone, it may be that one, edited for the worse."""
    repeats = list(_repeats({}, entry))
    unless_repeated = Direction.UNKNOWN if lost_any else Direction.NEUTRAL
    direction = Direction.WORSE if repeats else unless_repeated
    return Change(key, (*repeats, Difference("new", "a new query")), direction, new=entry)


def _change(key: str, old: Entry, new: Entry, sections: Sections, upgraded: bool) -> Change | None:
    if "document" in old and "document" in new:
        changed = deltas(old["document"], new["document"], sections)
        found = [*query_differences(old, new), *(delta.difference() for delta in changed)]
        if work := work_differences(old, new):
            return directed_change(key, old, new, [*found, *work], upgraded=False)
        return document_change(key, old, new, found, changed, sections) if found else None
    found = work_differences(old, new)
    if not same(*(without_size(without_work(one)) for one in (old, new))):
        # Whatever made the entries unequal must never pass for no change.
        found += list(_differences(old, new)) or [
            Difference("plan", "the entry is spelled differently")
        ]
    found += size_differences(old, new, found)
    return directed_change(key, old, new, found, upgraded=upgraded) if found else None


def _differences(old: Entry, new: Entry) -> Iterator[Difference]:
    yield from query_differences(old, new)
    if old.get("error") != new.get("error"):
        yield Difference("failure", _failure(old.get("error"), new.get("error")))
        return
    yield from _repeats(old, new)
    yield from _rows(old.get("rows"), new.get("rows"))
    before, after = old.get("physical_plan"), new.get("physical_plan")
    if before and after:
        yield from tree_differences(before, after)
    elif before or after:
        yield Difference("plan", "the plan is gone" if before else "there is a plan now")
    yield from _passes(old.get("passes", []), new.get("passes", []))
    yield from _index_facts(old.get("index_facts", {}), new.get("index_facts", {}))
    for sentence in field_sentences("memo", old.get("memo"), new.get("memo")):
        yield Difference("search", sentence)


def _failure(old: str | None, new: str | None) -> str:
    if old and new:
        return f"fails differently: {arrow(old, new)}"
    return f"began failing: {shorten(new)}" if new else f"stopped failing: {shorten(old or '')}"


def _repeats(old: Entry, new: Entry) -> Iterator[Difference]:
    before, after = old.get("count", 1), new.get("count", 1)
    if before != after:
        sentence = f"sent {_times(after)}" + (f", was {_times(before)}" if old else "")
        if after > before:
            sentence += ": an N+1, with one query for each row?"
        severity = Severity.HARM if after > before else Severity.DETAIL
        yield Difference("plan", sentence, severity, field="count")


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def _rows(old: Sequence[object] | None, new: Sequence[object] | None) -> Iterator[Difference]:
    if old is not None and new is not None:
        for line in list_differences(list(map(spell, old)), list(map(spell, new)), ordered=True):
            yield Difference("rows", "rows: " + " ".join(line.split(maxsplit=1)))
    elif old is not None or new is not None:
        yield Difference(
            "rows", f"the rows are {'not kept any more' if new is None else 'kept now'}"
        )


def _passes(old: list[str], new: list[str]) -> Iterator[Difference]:
    sentences = [f"pass {name} stopped firing" for name in old if name not in new]
    sentences += [f"pass {name} began firing" for name in new if name not in old]
    for sentence in sentences or field_sentences("passes", old, new):
        yield Difference("plan", sentence, Severity.ASIDE)


def _index_facts(
    old: Mapping[str, list[IndexStatus]], new: Mapping[str, list[IndexStatus]]
) -> Iterator[Difference]:
    before, after = (
        {
            f"index {fact['name']} ({fact['column']}) on {table}": fact
            for table, facts in tables.items()
            for fact in facts
        }
        for tables in (old, new)
    )
    for name in dict.fromkeys([*before, *after]):
        if name not in before or name not in after:
            sentences = [f"{name} is {'new' if name in after else 'gone'}"]
        else:
            was, now = _with_coverage_in_words(before[name]), _with_coverage_in_words(after[name])
            keys = dict.fromkeys([*was, *now])
            sentences = [
                f"{name}: {s}" for k in keys for s in field_sentences(k, was.get(k), now.get(k))
            ]
        yield from (Difference("plan", sentence, Severity.ASIDE) for sentence in sentences)


def _with_coverage_in_words(fact: IndexStatus) -> dict[str, object]:
    counts = fact.get("coverage")
    return {
        **fact,
        "coverage": f"{counts['covered']} of {counts['total']}" if counts else "unknown",
    }
