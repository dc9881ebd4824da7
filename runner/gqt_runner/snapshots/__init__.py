"""From what was observed to a verdict: stored and pending snapshots, and orphans."""

from gqt_runner.snapshots.cases import decide
from gqt_runner.snapshots.observed import Observed
from gqt_runner.snapshots.orphans import Orphan, delete_orphan, find_orphans, is_ours
from gqt_runner.snapshots.pending import (
    SOURCE_SUFFIX,
    drop_pending,
    input_digest,
    pending_path,
    source_digest,
)
from gqt_runner.snapshots.policy import Policy, Update, in_ci
from gqt_runner.snapshots.store import compare_with_stored
from gqt_runner.snapshots.verdict import Verdict
