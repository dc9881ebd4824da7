"""Keeping the time of day out of plans."""

import re
from typing import Any

from gqt_engines.common import with_strings

_CLOCK = re.compile(
    r"\b(now\s*\(|today\s*\(|curdate|current_(date|time)|localtime|unix_timestamp\s*\(\s*\))",
    re.IGNORECASE,
)
# DataFusion prints a timestamp as a number.
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:[\d:.]+)?|(?<![\d.])\d{10,19}(?![\d.])")


def without_clock(document: dict[str, Any], written: str) -> dict[str, Any]:
    """The plan with `<clock>` for the dates and times that were not written.

    Planners fold `now()` and `current_date - 7` into literals, which tomorrow would differ.
    """

    def masked(text: str) -> str:
        return _MOMENT.sub(lambda found: found[0] if found[0] in written else "<clock>", text)

    return with_strings(document, masked) if _CLOCK.search(written) else document
