"""What GitHub Actions gives and takes: the event, annotations and the job summary."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gqt import GqtError, Location
from gqt.errors import printable, shorten
from gqt.text import parse_json, read_text
from gqt_runner.review.items import ReviewItem, one_line
from gqt_runner.review.sources import kind_of
from gqt_runner.review.trees import FileTree

# GitHub shows 10 error annotations for a step, and drops a step's summary that is over 1 MiB.
MOST_ANNOTATIONS = 10
MOST_SUMMARY_BYTES = 2**20
_MOST_MESSAGE = 4000
_CUT = "\n\nThe rest is cut. The report in this run's artifact has it all.\n"


def event_body() -> str | None:
    """The pull request's body, or None if this is not a run for a pull request."""
    if not (name := os.environ.get("GITHUB_EVENT_PATH")):
        return None
    event = parse_json(read_text(Path(name)), Location(Path(name), 1))
    request = event.get("pull_request") if isinstance(event, dict) else None
    return str(request.get("body") or "") if isinstance(request, dict) else None


def annotations(items: Sequence[ReviewItem], tree: FileTree, title: str) -> Iterator[str]:
    """Workflow commands that put the first items on their lines. None outside GitHub."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    shown = items if len(items) <= MOST_ANNOTATIONS else items[: MOST_ANNOTATIONS - 1]
    for item in shown:
        said = [one.sentence for one in item.differences]
        if item.kind != "failed":
            said = [item.headline, item.name, *(one for one in said if one not in item.headline)]
        message = "\n".join([item.name, *said] if item.kind == "failed" else said)
        place = f"file={_property(item.path)},line={_line(item, tree)}," if item.path else ""
        text = _data(shorten(printable(message), _MOST_MESSAGE))
        yield f"::error {place}title={_property(title)}::{text}"
    if rest := len(items) - len(shown):
        yield f"::error title={_property(title)}::and {rest:,} more, which the job summary lists"


def _line(item: ReviewItem, tree: FileTree) -> int:
    if not item.line and item.query and (kind := kind_of(item.path)):
        with suppress(GqtError):
            return kind.lines(tree, item.path).get(item.query, 1)
    return item.line or 1


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(one_line(text)).replace(":", "%3A").replace(",", "%2C")


def write_summary(markdown: str) -> None:
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    data = f"{markdown}\n\n".encode()
    try:
        with open(name, "ab") as file:
            room = MOST_SUMMARY_BYTES - file.tell()
            if len(data) > room:
                # Cut between lines: half a code span would let its text out as markup.
                whole_lines = data[: max(room - len(_CUT), 0)].rpartition(b"\n")[0]
                data = whole_lines + _CUT.encode() if whole_lines else b""
            file.write(data)
    except OSError as error:
        cause = f"cannot write the job summary: {error.strerror}"
        raise GqtError(cause, Location(Path(name))) from None
