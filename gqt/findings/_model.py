"""A finding holds only what stays the same while its cause does: no text, test or line."""

import hashlib
import json
import re
from dataclasses import dataclass
from enum import StrEnum

ORDERED_BY = "ORDER BY "
"""How the member of `Finding.by` begins that says by what a page is ordered."""


class Kind(StrEnum):
    """Worst first."""

    FULL_SCAN = "full scan"
    FOREIGN_KEY = "unindexed foreign key"
    REPEAT = "repeat"
    WEAK_PROBE = "weak probe"
    UNPLANNED = "unplanned"


_SUBJECTS = {
    Kind.FULL_SCAN: "full scan of {}",
    Kind.FOREIGN_KEY: "unindexed foreign key of {}",
    Kind.REPEAT: "repeat on {}",
    Kind.WEAK_PROBE: "weak probe of {}",
    Kind.UNPLANNED: "unplanned statement",
}


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    table: str = ""
    by: tuple[str, ...] = ()
    """Each column or expression with its operator, sorted: `customer_id =`, `lower(name) LIKE`.

    Without the operator, a known `LIKE` would hide the loss of the index that served `=`.
    """
    sender: str = ""
    """For a repeat or an unplanned statement, the file and function: one must not hide another."""
    error: str = ""

    @property
    def id(self) -> str:
        key = json.dumps([self.kind, self.table, self.by, self.sender, self.error])
        return hashlib.sha256(key.encode()).hexdigest()[:6]

    @property
    def rank(self) -> tuple[object, ...]:
        return list(Kind).index(self.kind), self.table, self.by, self.sender, self.error

    def __str__(self) -> str:
        tests = [test for test in self.by if not test.startswith(ORDERED_BY)]
        order = [
            re.sub(f"^{ORDERED_BY}", "ordered by ", one) for one in self.by if one not in tests
        ]
        # In the middle of a line, a bare `=` reads as if something were cut out.
        if tests[1:] or order or self.sender:
            tests = [f"{test} ?" if test.endswith("=") else test for test in tests]
        parts = [
            _SUBJECTS[self.kind].format(self.table),
            tests and "by " + " and ".join(tests),
            *order,
            self.sender and f"in {self.sender}",
        ]
        return ", ".join(part for part in parts if part) + (self.error and f": {self.error}")
