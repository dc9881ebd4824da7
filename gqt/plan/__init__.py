"""Plans: the model, its short form for snapshots, and its drawing as a tree."""

from gqt.plan._joins import join_order, meeting_point
from gqt.plan._model import (
    ACCESSES,
    JOIN_METHODS,
    LITTLE_WORK,
    SCANS,
    WHOLE_READS,
    Fact,
    Plan,
    PlannedSql,
    all_of,
    conjuncts,
    index_names,
    joined,
    probe_leaves,
    scans,
    table_name,
    total_work,
    walk,
)
from gqt.plan._render import (
    access_text,
    label,
    node_name,
    probed_columns,
    render,
    render_memo,
    scan_name,
    value_text,
    whole_label,
)
from gqt.plan._shapes import IndexQuery, IndexStatus, Node, Predicate, Pruning, ShortPlan, as_node
from gqt.plan._short import rounded, short_fields, short_plan
from gqt.plan._unknown import unknown_reads
