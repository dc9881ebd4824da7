"""Snapshots: what is kept of each query, and the file that holds it."""

from gqt.snapshot._format import Entry, ForeignFile, Snapshot, parse_snapshot, query_text
from gqt.text import same
