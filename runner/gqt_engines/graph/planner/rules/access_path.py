"""A traversal's far end is looked up by id, or its table is read once and joined."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from gqt import PlanningError
from gqt_engines.graph.planner.context import Context
from gqt_engines.graph.planner.estimates import estimate
from gqt_engines.graph.planner.memo import Candidate, Group, Memo
from gqt_engines.graph.planner.nodes import HashJoin, Scan
from gqt_engines.graph.planner.rules.key_to_id import id_index
from gqt_engines.lance import failing_as

LOOKUP_COST = 8
"""Looking one node up costs as much as scanning this many."""
BUILD_BUDGET = 150 * 2**20 // 4
"""The most bytes that a hash join may hold."""


def access_path(group: Group, memo: Memo) -> Iterator[Candidate]:
    scan, context = group.expression, memo.context
    if not isinstance(scan, Scan) or not scan.inputs:
        return
    reached = estimate(scan.inputs[0], context)
    lookup_cost = join_cost = None
    if reached is not None:
        lookup_cost = LOOKUP_COST * reached
        if build_bytes(scan, context) <= BUILD_BUDGET:
            join_cost = context.view.row_count(scan.table)
    passes = () if reached is None else ("access_path",)
    companions = {"index": id_index(scan, context)}
    lookup = replace(scan, inputs=(), access="id_lookup", companions=companions)
    yield Candidate(
        "id_lookup", "implement", lookup, group.children, lookup_cost, (*passes, "scan_access")
    )
    reads = (*group.children, memo.add(scan.over()))
    yield Candidate("hash_join", "access_path", HashJoin(scan.binding), reads, join_cost, passes)


def build_bytes(scan: Scan, context: Context) -> int:
    """At most how much memory the scan's columns take, whatever its filter drops."""
    dataset, rows = context.view.dataset(scan.table), context.view.row_count(scan.table)
    widths = {name: _width(dataset.schema.field(name).type) for name in scan.projection}
    varying = [name for name, width in widths.items() if not width]
    fixed = rows * sum(widths.values()) + (rows + 1) * 4 * len(varying)
    if not varying:
        return fixed
    with failing_as(PlanningError, f"cannot read the size of `{scan.table}`"):
        files = [file for fragment in dataset.get_fragments() for file in fragment.metadata.files]
        whole = fixed + sum(file.file_size_bytes or 0 for file in files)
        if whole <= BUILD_BUDGET or fixed > BUILD_BUDGET:
            return int(whole)
        # The size of each column costs a read for each file, so ask only when it can matter.
        sizes = {field.id: field.bytes_on_disk for field in dataset.stats.data_stats().fields}
        fields = [dataset.lance_schema.field(name) for name in varying]
        parts = [part for field in fields for part in (field, *field.children())]
        return int(fixed + sum(sizes.get(part.id(), 0) for part in parts))


def _width(kind: pa.DataType) -> int:
    """The bytes of one value, or 0 if that varies."""
    if pa.types.is_fixed_size_list(kind):
        return int(4 * kind.list_size)
    return max(1, kind.bit_width // 8) if pa.types.is_primitive(kind) else 0
