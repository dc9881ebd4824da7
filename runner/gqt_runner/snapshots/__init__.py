"""From what was observed to a verdict: stored and pending snapshots, and orphans."""

from gqt_runner.snapshots.orphans import Orphan, delete_orphan, find_orphans, is_ours
from gqt_runner.snapshots.pending import SOURCE_SUFFIX, drop_pending, pending_path, source_digest
from gqt_runner.snapshots.store import Update, in_ci, settle
from gqt_runner.snapshots.verdict import Policy, Verdict, decide

__all__ = [
    "SOURCE_SUFFIX",
    "Orphan",
    "Policy",
    "Update",
    "Verdict",
    "decide",
    "delete_orphan",
    "drop_pending",
    "find_orphans",
    "in_ci",
    "is_ours",
    "pending_path",
    "settle",
    "source_digest",
]
