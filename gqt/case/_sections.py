"""Cutting a case file into its header and sections."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from gqt.errors import GqtError, Location, nearest, suggest
from gqt.text import Source

# In SQL these are comments, so a mistyped opening line would switch a check off in silence.
_NEAR_OPENING = re.compile(
    r"^(?:[ \t]*(?:-{3,}|-*[\u2013\u2014]-*)[^\S\n]*(?=(?:expect|query|mutate|params)\b)"
    r"|[ \t]*--[ \t]*(?=expect (?:(?:plan|(?:un)?ordered|shape|snapshot|ok)[ \t]*$"
    r"|error:|affected:)))(.*)",
    re.MULTILINE,
)
_ARGUMENT_KEY = re.compile(r"(?:^|\s+)(\w+):\s*")
_HEADER_ENTRY = re.compile(r"#\s*(\w+)\s*:\s*(.*)")
_HEADER_KEYS = [
    "issue",
    "red_on",
    "notes",
    "traversal",
    "csv_slice_bytes",
    "overwrite_chunk_rows",
    "writer",
    "layout",
]


@dataclass(slots=True)
class Section:
    kind: str
    argument: str
    at: Location
    body: Source

    def code(self) -> Source:
        """The body for an engine, less the comment that introduces the next section."""
        text = self.body.text
        if "\n#" in text:
            text = _without_trailing_comment(text)
        return Source(text.rstrip(), self.body.at)

    def without_body(self) -> None:
        for line in content_lines(self.body):
            cause = f"`--- {self.kind} {self.argument}".rstrip() + "` takes no body"
            raise GqtError(cause, line.at, "remove this text, or open a section above it")

    def without_argument(self) -> None:
        if self.argument:
            raise GqtError(f"`--- {self.kind}` takes no argument", self.at, "remove it")

    def arguments(self, known: Collection[str]) -> dict[str, str]:
        """The `key: value` pairs of the opening line."""
        if not self.argument:
            return {}
        stray, *parts = _ARGUMENT_KEY.split(self.argument)
        if stray:
            hint = "write arguments as `key: value`; " + suggest(stray.split()[0], known)
            raise GqtError(f"cannot read `{stray}`", self.at, hint)
        pairs: dict[str, str] = {}
        for key, value in zip(parts[::2], parts[1::2], strict=True):
            if key not in known:
                raise GqtError(f"unknown argument `{key}`", self.at, suggest(key, known))
            if key in pairs or not value:
                raise GqtError(f"give `{key}:` once, with a value", self.at)
            pairs[key] = value
        return pairs


def _without_trailing_comment(text: str) -> str:
    """A blank line sets it apart from the code."""
    lines = text.split("\n")
    end = len(lines)
    for number in reversed(range(1, len(lines))):
        if not lines[number].strip(" \t"):
            end = number
        elif not lines[number].startswith("#"):
            break
    return "\n".join(lines[:end])


def split(text: str, path: Path) -> tuple[Source, Iterator[Section]]:
    """The header and the sections."""
    *ended, last = f"\n{text}".split("\n--- ")
    header, *parts = [*(f"{part}\n" for part in ended), last]
    return Source(header[1:], Location(path, 1)), _sections(parts, path, header.count("\n"))


def _sections(parts: list[str], path: Path, line: int) -> Iterator[Section]:
    for part in parts:
        opening, _, body = part.partition("\n")
        kind, argument = [*opening.strip().split(maxsplit=1), "", ""][:2]
        yield Section(kind, argument, Location(path, line), Source(body, Location(path, line + 1)))
        line += part.count("\n")


def mistyped_openings(body: Source) -> Iterator[GqtError]:
    if "--" in body.text or not body.text.isascii():
        for found in _NEAR_OPENING.finditer(body.text):
            at = body.at.down(body.text.count("\n", 0, found.start()))
            hint = f"did you mean `--- {found[1].strip()}`, at the start of the line?"
            yield GqtError("this line looks like a section, but does not open one", at, hint)


def content_lines(body: Source) -> Iterator[Source]:
    """The trimmed lines that are neither blank nor comments."""
    for offset, line in enumerate(body.text.split("\n")):
        text = line.strip()
        if text and not text.startswith("#"):
            yield Source(text, body.at.down(offset))


def header_entries(header: Source, errors: list[GqtError]) -> dict[str, Source]:
    """The known `# key: value` lines. Any other comment is free, unless it is nearly one."""
    entries: dict[str, Source] = {}
    for offset, raw in enumerate(header.text.split("\n")):
        line, at = raw.strip(), header.at.down(offset)
        if line and not line.startswith("#"):
            hint = "start a comment with `#`, or a section with `--- `, as in `--- query`"
            errors.append(GqtError("text before the first section", at, hint))
            break
        if pin := re.fullmatch(r"#\s*traversal[\s=]+(auto|indexed|csr)", line):
            errors.append(GqtError("no colon", at, f"did you mean `# traversal: {pin[1]}`?"))
        if not (entry := _HEADER_ENTRY.fullmatch(line)):
            continue
        key = entry[1]
        if key in entries and key != "notes":
            errors.append(GqtError(f"the header gives `{key}` twice", at, "keep one"))
        elif key in _HEADER_KEYS:
            entries[key] = Source(entry[2], at)
        elif key.lower() != "note" and (close := nearest(key, _HEADER_KEYS, cutoff=0.8)):
            errors.append(GqtError(f"unknown header key `{key}`", at, f"did you mean `{close}`?"))
    return entries
