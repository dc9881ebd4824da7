"""Where a thing was written, and the errors that a user can act on."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Location:
    """A line of a file, counted from 1. Line 0 means the file as a whole."""

    path: Path
    line: int = 0

    def down(self, lines: int) -> "Location":
        """The place that many lines further on."""
        return Location(self.path, self.line + lines) if lines else self

    def __str__(self) -> str:
        path = self.path
        with suppress(ValueError):
            path = path.relative_to(Path.cwd())
        return f"{path.as_posix()}:{self.line}" if self.line else path.as_posix()


class GqtError(Exception):
    """A fault that is shown as place, cause and next step, without a traceback."""

    def __init__(self, cause: str, at: Location | None = None, hint: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.at = at
        self.hint = hint

    def __str__(self) -> str:
        place = f"{self.at}: " if self.at else ""
        return place + self.cause + "".join(f"\n  {line}" for line in self.hint.split("\n") if line)


class ErrorList(GqtError):
    """Every mistake found in one file, in line order."""

    def __init__(self, errors: Iterable[GqtError]) -> None:
        self.errors = sorted(errors, key=lambda error: error.at.line if error.at else 0)
        first = self.errors[0]
        super().__init__(first.cause, first.at, first.hint)

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` is most likely a misspelling of."""
    import difflib

    by_fold = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word[:200].casefold(), by_fold, n=1, cutoff=cutoff)
    return by_fold[close[0]] if close else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint that gives the nearest valid spelling, or else lists the choices."""
    names = list(known)
    if close := nearest(word, names):
        return f"did you mean `{close}`?"
    return f"expected one of: {listing(names)}" if names else ""


def listing(names: Iterable[str], most: int = 20) -> str:
    """Names joined by commas, with a count in place of a long tail."""
    every = list(names)
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def shorten(text: str, most: int = 200) -> str:
    """Text cut to a readable length, saying how much is left out."""
    return text if len(text) <= most else f"{text[:most]}... ({len(text) - most} more characters)"


_INVISIBLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\xa0\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]"
)


# GitHub's runner obeys `::` at the start of a line of a log, and `##[` anywhere in it.
LOG_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|##\[", re.MULTILINE)


def visible(text: str) -> str:
    """Text with the characters that show as nothing, or reorder others, written as escapes."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def printable(text: str) -> str:
    """Text with the characters that a terminal or CI would obey or hide written as escapes."""
    return LOG_COMMAND.sub(
        lambda found: f"{found[0][:-1]}\\x{ord(found[0][-1]):02x}", visible(text)
    )
