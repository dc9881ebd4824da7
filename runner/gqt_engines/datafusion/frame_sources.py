"""The names of what a DataFrame reads.

The logical plan has a table's name and the physical one its files. Only the serialised form of a
logical scan has both.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import cast
from urllib.parse import unquote

from datafusion import ExecutionPlan, LogicalPlan, SessionConfig, SessionContext

from gqt.engine import Table
from gqt.plan import Node, Pruning
from gqt_engines.common import UNNAMED_ROWS, files_at, is_generated
from gqt_engines.datafusion.text import Logical, ScannedTable, logical_nodes

_UNNAMED = "?table?"
_GENERATED = re.compile(r"""'(?:[^']|'')*'|((?:\?table\?|\bc[0-9a-f]{32})\.)""")
# The members of `ListingTableScanNode` in datafusion.proto.
_PATHS, _PARTITION_COLUMNS, _TABLE_NAME = 2, 7, 14


def steady(text: str) -> str:
    """Without the qualifiers of tables that were given no name."""
    return _GENERATED.sub(lambda found: "" if found[1] else found[0], text)


@dataclass(frozen=True, slots=True)
class _Listing:
    name: str
    within: str
    roots: tuple[str, ...]
    partitioned_by: tuple[str, ...]


class FrameSources:
    def __init__(self, written: LogicalPlan, optimized: LogicalPlan, config: SessionConfig) -> None:
        self.catalog: dict[str, Table] = {}
        self._partitions: dict[_Listing, int] = {}
        context, shown = SessionContext(config), []
        for leaf in _scans(written):
            whole, listing = context.create_dataframe_from_logical_plan(leaf), _listing_of(leaf)
            name = _name_of(leaf)
            known = self.catalog[name].columns if name in self.catalog else ()
            self.catalog[name] = Table(list(dict.fromkeys([*known, *whole.schema().names])))
            if _is_unnamed(leaf.to_variant().table_name()):
                shown.append(name + (listing.within if listing else ""))
            if listing and listing.partitioned_by:
                self._partitions[listing] = _folder_count(_leaf(whole.execution_plan()), listing)
        # The whole plan also has the scans within expressions, but not every plan has this form.
        plans = [*_scans(written), *_scans(optimized), written]
        self._listings = list(dict.fromkeys(one for plan in plans for one in _listings(plan)))
        self._unnamed = [
            _name_of(leaf)
            for leaf in _scans(optimized)
            if _is_unnamed(leaf.to_variant().table_name())
        ]
        self._in_memory = {_name_of(leaf) for leaf in _scans(optimized) if not _listing_of(leaf)}
        names = iter(shown)
        self.text = re.sub(
            r"(?<=TableScan: )(?:\?table\?|c[0-9a-f]{32})",
            lambda _: next(names, UNNAMED_ROWS),
            steady(written.display_indent()),
        )

    def scan(self, physical: ExecutionPlan, first_file: str) -> ScannedTable:
        """Of two tables with the same files, the scan is taken for the first."""
        roots = [(root, one) for one in self._listings for root in one.roots]
        holding = [pair for pair in roots if f"{first_file}/".startswith(f"{pair[0]}/")]
        if not holding:
            return ScannedTable(files_at([f"/{first_file}"]).table)
        listing = max(holding, key=lambda pair: len(pair[0]))[1]
        if not listing.partitioned_by:
            return ScannedTable(listing.name)
        pruning: Pruning = {}
        if read := _folder_count(physical, listing):
            pruning["read"] = read
        if whole := self._partitions.get(listing):
            pruning["of"] = whole
        return ScannedTable(listing.name, listing.partitioned_by, pruning)

    def rename(self, logical: Logical) -> None:
        """Give the scans that have no name the ones that they have in the physical plan."""
        unnamed = [n for n in logical_nodes(logical) if _is_unnamed(n.get("Relation Name", ""))]
        if len(unnamed) == len(self._unnamed):
            for scan, name in zip(unnamed, self._unnamed, strict=True):
                for key in ("Full Filters", "Partial Filters"):
                    if key in scan:
                        scan[key] = scan[key].replace(f"{scan['Relation Name']}.", f"{name}.")
                scan["Relation Name"] = name

    def name_memory_scans(self, nodes: Sequence[Node], logical: Logical) -> None:
        """A scan of a table in memory has no name, and looks like a `VALUES` list."""
        if not self._in_memory:
            return
        lists = any(node["Node Type"] == "Values" for node in logical_nodes(logical))
        only = min(self._in_memory) if len(self._in_memory) == 1 and not lists else None
        for node in nodes:
            if node["node"] == "DataSourceExec" and node.get("may_read") is False:
                cast(dict[str, object], node).clear()
                node |= {"node": "Scan", "table": only, "access": "sequential"}


def _is_unnamed(table: str) -> bool:
    return table == _UNNAMED or is_generated(table)


def _name_of(scan: LogicalPlan) -> str:
    name: str = scan.to_variant().fqn()[2]
    if not _is_unnamed(name):
        return name
    listing = _listing_of(scan)
    return listing.name if listing else UNNAMED_ROWS


def _scans(plan: LogicalPlan) -> Iterator[LogicalPlan]:
    if plan.display().startswith("TableScan:"):
        yield plan
    for child in plan.inputs():
        yield from _scans(child)


def _leaf(plan: ExecutionPlan) -> ExecutionPlan:
    return _leaf(plan.children()[0]) if plan.children() else plan


def _folder_count(scan: ExecutionPlan, listing: _Listing) -> int:
    """A scan prints only its first five files. It is 0 if the scan cannot be serialised."""
    folders = "".join(f"/{re.escape(name)}=[^/\0-\x1f]*" for name in listing.partitioned_by)
    return len(set(re.findall(f"{folders}(?=/)".encode(), _serialised(scan))))


def _serialised(plan: LogicalPlan | ExecutionPlan) -> bytes:
    with suppress(Exception):  # It raises no narrower class for a table in memory.
        return bytes(plan.to_bytes())
    return b""


def _listing_of(scan: LogicalPlan) -> _Listing | None:
    return next(_listings(scan), None)


def _listings(plan: LogicalPlan) -> Iterator[_Listing]:
    messages = [_serialised(plan)]
    for message in messages:
        members = _members(message)
        urls = [unquote(url.decode(errors="replace")) for url in members.get(_PATHS, ())]
        if not (urls and re.match(r"\w+://", urls[0]) and _TABLE_NAME in members):
            messages += [inner for values in members.values() for inner in values]
            continue
        # The reference is bare, partial or full, and the table's own name is its last member.
        [[reference]] = _members(members[_TABLE_NAME][0]).values()
        name = list(_members(reference).values())[-1][0].decode()
        files = files_at(urls)
        yield _Listing(
            files.table if _is_unnamed(name) else name,
            files.within,
            tuple(re.sub(r"^\w+://[^/]*", "", url).strip("/") for url in urls),
            tuple(_members(one)[1][0].decode() for one in members.get(_PARTITION_COLUMNS, ())),
        )


def _members(message: bytes) -> dict[int, list[bytes]]:
    """The strings and messages within a protobuf message, by number. Empty if it is no message."""
    found: dict[int, list[bytes]] = {}
    rest = iter(message)

    def number() -> int:
        value = 0
        for place, byte in enumerate(rest):
            value |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                break
        return value

    while key := number():
        if key & 7 not in (0, 1, 2, 5):
            return {}
        size = {1: 8, 5: 4}.get(key & 7) or number()
        if key & 7:
            if size > len(message):
                return {}
            data = bytes(islice(rest, size))
            if key & 7 == 2:
                found.setdefault(key >> 3, []).append(data)
    return found
