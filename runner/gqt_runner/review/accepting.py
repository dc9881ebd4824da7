"""`gqt accept` and `gqt review`."""

from collections.abc import Sequence
from pathlib import Path

from gqt import GqtError, Location
from gqt.errors import printable
from gqt.plan import render
from gqt_runner.project import write_atomically
from gqt_runner.review.formats import as_text
from gqt_runner.review.items import ReviewItem, grouped, one_line, overview
from gqt_runner.review.pending import Pending, pending_snapshots
from gqt_runner.snapshots import drop_pending

_NOTHING = "no snapshot is pending"
_ANSWERS = ("accept", "reject", "skip", "like", "quit")
_MOST_TREES = 3
_MOST_NODES = 20


def accept_pending(artifact: Path | None, *, safe: bool = False) -> int:
    """Write every sound one or, if `safe`, those that are no worse. Gives the exit code."""
    sound, refused = _load(artifact)
    if not sound and not refused:
        if artifact:
            hint = "CI leaves one only where a snapshot differs, and all else in its case holds"
            raise GqtError("there is no pending snapshot in this", Location(artifact), hint)
        print(_NOTHING)
        return 0
    taken: list[ReviewItem] = []
    left: list[ReviewItem] = []
    accepted = 0
    for pending in sound:
        items = pending.items()
        if safe and not all(item.direction.is_safe for item in items):
            left += items
        else:
            _accept(pending)
            taken += items
            accepted += 1
    if taken:
        print(*overview(grouped(taken)), sep="\n")
    if left:
        print("", f"left for `gqt review`: {as_text(grouped(left))}", "", sep="\n")
    unsafe = f", left: {len(sound) - accepted}" if safe else ""
    print(f"accepted: {accepted}, refused: {refused}{unsafe}")
    return 1 if refused or left else 0


def review_pending() -> int:
    sound, refused = _load(None)
    if not sound and not refused:
        print(_NOTHING)
        return 0
    waiting = [(pending, pending.items()) for pending in sound]
    waiting.sort(key=lambda one: [group.rank for group in grouped(one[1])[:1]])
    accepted = rejected = 0
    while waiting:
        pending, items = waiting.pop(0)
        print(f"\n=== {one_line(pending.target)} ({len(sound) - len(waiting)} of {len(sound)})")
        _show(items)
        gist = _gist(items)
        alike = [other for other, theirs in waiting if _gist(theirs) == gist]
        answer = _ask(len(alike))
        if answer == "quit":
            break
        if answer == "reject":
            drop_pending(pending.project, pending.path)
            rejected += 1
        elif answer != "skip":
            for one in (pending, *(alike if answer == "like" else ())):
                _accept(one)
                accepted += 1
        if answer == "like":
            waiting = [(other, theirs) for other, theirs in waiting if _gist(theirs) != gist]
    left = len(sound) - accepted - rejected
    print(f"\naccepted: {accepted}, rejected: {rejected}, left: {left}, refused: {refused}")
    return 1 if refused else 0


def _load(artifact: Path | None) -> tuple[list[Pending], int]:
    """The sound ones, and how many were refused. Each refusal is printed."""
    sound, refused = [], 0
    for found in pending_snapshots(Path.cwd(), artifact):
        if isinstance(found, Pending):
            sound.append(found)
        else:
            print(printable(f"refused  {found}"))
            refused += 1
    return sound, refused


def _accept(pending: Pending) -> None:
    write_atomically(pending.path, pending.snapshot.dumps().encode())
    drop_pending(pending.project, pending.path)
    print(f"wrote    {one_line(str(Location(pending.path)))}")


def _gist(items: Sequence[ReviewItem]) -> set[tuple[str, str, tuple[str, ...]]]:
    """Equal for two snapshots in which the queries changed in the same ways, and in no other."""
    return {(item.direction, item.kind, item.sentences) for item in items}


def _show(items: Sequence[ReviewItem]) -> None:
    print(as_text(grouped(items), whole=True))
    for item in [one for one in items if one.kind in ("plan", "new")][:_MOST_TREES]:
        if tree := (item.new or {}).get("physical_plan"):
            marked = [one.new for one in item.differences if one.new and one.kind == "plan"]
            lines = [f"{item.query} is now:", *render(tree, marked, _MOST_NODES)]
            print("", *map(one_line, lines), sep="\n")


def _ask(alike: int) -> str:
    question = f"\n[a]ccept, [r]eject, [s]kip, accept all [l]ike this ({alike} more), [q]uit? "
    while True:
        try:
            typed = input(question).strip().lower()
        except EOFError:
            return "quit"
        for answer in _ANSWERS:
            if typed in (answer, answer[0]):
                return answer
