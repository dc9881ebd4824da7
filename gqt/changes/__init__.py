"""What changed between two snapshots, and between two versions of a case."""

from gqt.changes._at_size import table_sizes
from gqt.changes._cases import Edit, case_edits
from gqt.changes._documents import deltas
from gqt.changes._entries import compare
from gqt.changes._model import (
    CHANGE_KINDS,
    TOLERABLE,
    Change,
    Difference,
    Direction,
    Severity,
    change_headline,
)
from gqt.changes._pairing import pair_up
from gqt.changes._query_text import text_of
from gqt.changes._recorded import recorded_claim_changes, recorded_claim_edits
from gqt.changes._report import change_lines, direction_counts
from gqt.changes._sections import DocumentPlace, Key, Sections, members, outline
from gqt.changes._snapshots import compare_snapshots, snapshot_to_store
from gqt.changes._values import arrow, field_sentences
