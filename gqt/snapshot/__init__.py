"""Snapshots: what is kept of each query, and the file that holds it."""

from gqt.snapshot._format import (
    Entry,
    ForeignFile,
    RecordedClaim,
    Snapshot,
    StoredAtSize,
    StoredWork,
    parse_snapshot,
)
from gqt.snapshot._format_1 import in_format_1
from gqt.text import same
