"""`gqt explain --write`: putting claims into a case, and keeping every byte that it has."""

from collections.abc import Mapping, Sequence

from gqt import GqtError, Location
from gqt.case import Case
from gqt_runner.project import write_atomically

ClaimsByEngine = Mapping[str, Sequence[str]]

_OF_A_STEP = (b"expect", b"params")


def plan_sections(claims: ClaimsByEngine, engines: Sequence[str]) -> list[str]:
    """One section for what holds on all the case's engines, and one for the rest of each."""
    shared = [c for c in claims.get(engines[0], ()) if all(c in claims.get(e, ()) for e in engines)]
    lines = ["--- expect plan", *shared] if shared else []
    for engine, own in claims.items():
        if rest := [claim for claim in own if claim not in shared]:
            lines += [f"--- expect plan engine: {engine}", *rest]
    return lines


def add_sections(case: Case, before: bytes, sections: Mapping[int, Sequence[str]]) -> None:
    """`sections` has the lines for each step, by the number of its opening line."""
    if case.path.read_bytes() != before:
        hint = "nothing was written; run the command again"
        raise GqtError("the case was edited while it was explained", Location(case.path), hint)
    lines = before.split(b"\n")
    ending = b"\r" if lines[0].endswith(b"\r") else b""
    for opening, added in sorted(sections.items(), reverse=True):
        end = _end_of_step(lines, opening)
        if end == len(lines):
            lines[-1:] = [lines[-1].removesuffix(ending) + ending, b""]
        lines[end:end] = [line.encode() + ending for line in added]
    write_atomically(case.path.resolve(), b"\n".join(lines))


def _end_of_step(lines: list[bytes], opening: int) -> int:
    """Before the blank lines and comments that lead to the next step."""
    openings = (n for n in range(opening, len(lines)) if lines[n].startswith(b"--- "))
    others = (n for n in openings if not lines[n][4:].lstrip().startswith(_OF_A_STEP))
    end = next(others, len(lines))
    while end > opening and lines[end - 1].strip()[:1] in (b"", b"#"):
        end -= 1
    return end
