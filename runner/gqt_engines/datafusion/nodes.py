"""DataFusion's physical operators in the plan model."""

import re
from collections.abc import Callable, Iterator, Sequence

from gqt.plan import Node, Predicate, all_of, as_node, walk
from gqt.sql import tokens
from gqt_engines.datafusion.text import Operator, items
from gqt_engines.sql.expressions import conjunction, sort_key, spell, split
from gqt_engines.sql.parquet import predicate, probe_first, pruning

Column = tuple[str | None, str]
"""A binding, if the column comes straight from a scan, and a name."""
Columns = Sequence[Column]
Converted = tuple[Node, Columns]

# sqlglot has no dialect for DataFusion, and its plain one rewrites least.
_DIALECT = ""
_COLUMN = re.compile(r"""'(?:[^']|'')*'|"((?:[^"]|"")*)"(?:@(\d+))?""")
_JOINS = {
    "HashJoinExec": "HashJoin",
    "SortMergeJoinExec": "MergeJoin",
    "SortMergeJoin": "MergeJoin",
    "NestedLoopJoinExec": "NestedLoopJoin",
    "CrossJoinExec": "CrossJoin",
}
_JOIN_TYPES = {"leftsemi": "semi", "leftanti": "anti", "leftmark": "mark"}
_RENAMED = {"UnionExec": "Union", "InterleaveExec": "Union"}
# The joins that may drop a probing row which has no match, and what passes their filter down.
_FILTERING_JOINS = ("Inner", "Left", "LeftSemi", "RightSemi", "LeftAnti", "LeftMark")
_PASSING = ("Filter", "Projection", "Repartition", "Coalesce", "Buffer", "Cooperative")


def to_node(operator: Operator, *, distributed: bool) -> Node:
    """With one partition no rows move, so nothing is a broadcast or a shuffle."""
    root = _convert(operator)[0]
    for node in walk(root) if distributed else ():
        # These give every partition the whole of their build side.
        if node["node"] in ("NestedLoopJoin", "CrossJoin") or node.get("mode") == "CollectLeft":
            node["broadcast"] = True
    return root


def _convert(operator: Operator) -> Converted:
    converted = [_convert(child) for child in operator.inputs]
    outputs = [columns for _, columns in converted]
    if operator.table is not None:
        return _scan(operator)
    if operator.name in _JOINS:
        node, columns = _join(operator, *outputs)
    else:
        read = _READERS.get(operator.name, _other)
        node, columns = read(operator, outputs[0] if outputs else [])
    if operator.name in _RENAMED:
        columns = [(None, name) for _, name in columns]
    if node["node"] not in ("Sort", "Page") and (fetch := _fetch(operator)) is not None:
        node["fetch"] = fetch
    if converted:
        node["inputs"] = [child for child, _ in converted]
    if operator.name in _JOINS and node["node"] != "MergeJoin":
        probe_first(node)
    return node, columns


def _scan(operator: Operator) -> Converted:
    fields, binding = operator.fields, operator.binding

    def own(name: str, position: int) -> Column:
        return binding, name

    node: Node = {"node": "Scan", "table": operator.table}
    if binding is not None:
        node["binding"] = binding
    tests = split(fields["predicate"]) if "predicate" in fields else []
    static = [test for test in tests if not test.startswith("DynamicFilter")]
    on_folders = [part for test in operator.partition_filters or () for part in split(test)]
    conjuncts = [_predicate(test, own) for test in (*on_folders, *static)]

    # A plain column is printed by its name alone, which may also be one of the query's strings.
    listed = items(fields.get("projection", "[]"))
    listed = [item if _aliased(item)[1] else f'"{_bare(item)}"@0' for item in listed]
    exprs, columns = _projected(listed, own)
    read = [name for item in listed for _, name in _resolved(_aliased(item)[0], own)[1]]
    read += [
        used
        for one in conjuncts
        for column in one["reads"]
        if (used := column["property"]) is not None
    ]

    node |= {"access": "sequential", "projection": list(dict.fromkeys(read))}
    if operator.partition_filters is not None:
        node["filter"] = all_of(conjuncts)
    if operator.pruning is not None:
        node["pruning"] = operator.pruning
        if operator.partition_filters is not None:
            tested = [test for test in on_folders if not re.fullmatch(r"\S+ IS NOT NULL", test)]
            operator.pruning["by"] = sorted({n for t in tested for _, n in _resolved(t, own)[1]})
    statistics = _resolved(fields.get("pruning_predicate", ""), own)[1]
    pruned = [re.sub(r"_(min|max|null_count)$", "", name) for _, name in statistics]
    optional = {
        "partition_filter": conjunction([c["text"] for c in conjuncts[: len(on_folders)]]),
        "prunes_by": sorted(set(pruned) - {"row_count"}),
        "dynamic_filters": len(tests) - len(static),
        "exprs": any(_aliased(item)[1] for item in listed) and exprs,
        "fetch": _fetch(operator),
        "partitions": int(fields["partitions"]) > 1 and int(fields["partitions"]),
    }
    return node | as_node({key: value for key, value in optional.items() if value}), columns


def _join(operator: Operator, left: Columns, right: Columns) -> Converted:
    fields = operator.fields
    kind = fields.get("join_type", "Inner").lower()
    tests = [
        f"{_text(items(pair)[0], _among(left))} = {_text(items(pair)[1], _among(right))}"
        for pair in items(fields.get("on", "[]"))
    ]
    if "filter" in fields:
        resolve = _in_filter(operator, [*right, *left] if operator.swapped else [*left, *right])
        tests += [_text(test, resolve) for test in split(fields["filter"])]
    node: Node = {
        "node": _JOINS[operator.name],
        "join_type": _JOIN_TYPES.get(kind) or re.sub(r"^right(?=.)", "right ", kind),
    }
    if tests:
        node["condition"] = conjunction(tests)
    if "mode" in fields:
        node["mode"] = fields["mode"]
    if "" in fields:
        node |= as_node({"detail": fields[""]})
    if fields.get("mode") == "CollectLeft" and fields.get("join_type") in _FILTERING_JOINS:
        _prune_by_keys(operator, right)
    columns = [*left, *right]
    if kind.endswith(("semi", "anti", "mark")):
        columns = [*(left if kind.startswith("left") else right), (None, "mark")]
        columns = columns if kind.endswith("mark") else columns[:-1]
    return node, _narrowed(operator, columns)


def _prune_by_keys(join: Operator, columns: Columns) -> None:
    """A hash join hands its keys to the scan that probes it, which skips partitions by them.

    Before the run that scan shows only `DynamicFilter [ empty ]`, without its columns.
    """
    keys = [items(pair)[1] for pair in items(join.fields["on"])]
    reads = {key: _resolved(key, _among(columns))[1] for key in keys}
    bindings = {binding for read in reads.values() for binding, _ in read}
    plain = {name for key in keys if _COLUMN.fullmatch(key) for _, name in reads[key]}
    for scan in _filtered_scans(join.inputs[1]):
        late, known = plain.intersection(scan.partitioned_by), scan.pruning or {}
        if late and "by" in known and scan.binding and bindings == {scan.binding}:
            known |= pruning(None, known["by"], [*known.get("while_running", ()), *late])


def _filtered_scans(operator: Operator) -> Iterator[Operator]:
    if operator.table and "DynamicFilter" in operator.fields.get("predicate", ""):
        yield operator
    inner = operator.name == "HashJoinExec" and operator.fields.get("join_type") == "Inner"
    if inner or operator.name.startswith(_PASSING):
        for child in operator.inputs:
            yield from _filtered_scans(child)


def _filter(operator: Operator, columns: Columns) -> Converted:
    conjuncts = [_predicate(test, _among(columns)) for test in split(operator.fields[""])]
    return {"node": "Filter", "conjuncts": conjuncts}, _narrowed(operator, columns)


def _projection(operator: Operator, columns: Columns) -> Converted:
    exprs, columns = _projected(items(operator.fields["expr"]), _among(columns))
    return {"node": "Projection", "exprs": exprs}, columns


def _aggregate(operator: Operator, columns: Columns) -> Converted:
    fields = operator.fields
    listed = items(fields["gby"])
    if listed and all(item.startswith("(") and item.endswith(")") for item in listed):
        # Grouping sets: `(NULL as a, b@1 as b), (a@0 as a, b@1 as b)`.
        sets = [_projected(items(item), _among(columns))[0] for item in listed]
        keys, grouped = [f"({', '.join(texts)})" for texts in sets], list[Column]()
    else:
        keys, grouped = _projected(listed, _among(columns))
    calls = [_aliased(item) for item in items(fields["aggr"])]
    exprs = [
        _text(call if name or call[0] != '"' else _bare(call), _among([])) for call, name in calls
    ]
    node: Node = {"node": "Aggregate", "keys": keys, "exprs": exprs, "mode": fields["mode"]}
    return node, grouped


def _sort(operator: Operator, columns: Columns) -> Converted:
    keys = [_key(item, columns) for item in items(operator.fields["expr"])]
    return {"node": "Sort", "keys": keys, "fetch": _fetch(operator)}, columns


def _page(operator: Operator, columns: Columns) -> Converted:
    node: Node = {"node": "Page", "fetch": _fetch(operator)}
    if skip := int(operator.fields.get("skip", 0)):
        node |= as_node({"skip": skip})
    return node, columns


def _window(operator: Operator, columns: Columns) -> Converted:
    # After each function's name come Rust's own renderings of its field and frame.
    calls = [item for item in items(operator.fields["wdw"]) if not item.startswith("frame: ")]
    names = [re.split(r": (?:Ok\()?Field \{", call)[0] for call in calls]
    exprs = [_bare(name) for name in names]
    return {"node": "Window", "exprs": exprs, "unpartitioned": _unpartitioned(exprs[0])}, columns


def _unpartitioned(call: str) -> bool:
    """Its arguments and its order may name the results of other windows."""
    depth = 0
    for token in tokens(call):
        depth += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
        if not depth and token[0] == "PARTITION":
            return False
    return True


def _other(operator: Operator, columns: Columns) -> Converted:
    node: Node = {"node": _RENAMED.get(operator.name, operator.name)}
    details = [
        (f"{key}=" if key else "") + _resolved(value, _among(columns))[0]
        for key, value in operator.fields.items()
        if key != "fetch"
    ]
    if details:
        node |= as_node({"detail": ", ".join(details)})
    if operator.name.startswith(("PartialSort", "PartitionedTopK")):
        node["sorts"] = True
    # These give the rows of a VALUES list, and of `range` or `generate_series`.
    if "partition_sizes" in operator.fields or operator.name == "LazyMemoryExec":
        node["may_read"] = False
    # A round robin only hands whole batches to idle cores.
    if operator.fields.get("partitioning", "").startswith("Hash"):
        node["shuffle"] = True
    return node, columns


_READERS = {
    "FilterExec": _filter,
    "ProjectionExec": _projection,
    "AggregateExec": _aggregate,
    "SortExec": _sort,
    "GlobalLimitExec": _page,
    "LocalLimitExec": _page,
    "WindowAggExec": _window,
    "BoundedWindowAggExec": _window,
}

Resolver = Callable[[str, int], Column]


def _among(columns: Columns) -> Resolver:
    """Finds `name@position` in an operator's input."""

    def resolve(name: str, position: int) -> Column:
        found = columns[position] if position < len(columns) else None
        return found if found and found[1] == name else (None, name)

    return resolve


def _in_filter(join: Operator, columns: Columns) -> Resolver:
    """A join's filter numbers only the columns that it uses, in the logical plan's order."""
    used = {
        (found[1], int(found[2])) for found in _COLUMN.finditer(join.fields["filter"]) if found[2]
    }

    def resolve(name: str, position: int) -> Column:
        named = [column for column in columns if column[1] == name]
        positions = sorted(place for other, place in used if other == name)
        if len(named) == len(positions) and (len(named) == 1 or join.swapped is not None):
            return named[positions.index(position)]
        return None, f"{name}@{position}"

    return resolve


def _resolved(text: str, resolve: Resolver) -> tuple[str, list[Column]]:
    """The text with `binding.name` for each column, and those columns."""
    reads = []

    def named(found: re.Match[str]) -> str:
        if found[2] is None:
            return found[0]
        reads.append(resolve(found[1].replace('""', '"'), int(found[2])))
        return ".".join(_identifier(part) for part in reads[-1] if part is not None)

    return _COLUMN.sub(named, text), reads


def _text(text: str, resolve: Resolver) -> str:
    return spell(_resolved(text, resolve)[0], _DIALECT)


def _key(text: str, columns: Columns) -> str:
    # A query's ASC puts nulls last, but in a plan it is NULLS FIRST that goes without saying.
    text = _resolved(text, _among(columns))[0]
    text = re.sub(r" ASC$", " NULLS FIRST", text).removesuffix(" ASC NULLS LAST")
    return sort_key(text, _DIALECT)


def _predicate(text: str, resolve: Resolver) -> Predicate:
    return predicate(_text(text, resolve), _resolved(text, resolve)[1])


def _projected(listed: list[str], resolve: Resolver) -> tuple[list[str], list[Column]]:
    """A list of `expression as name`: its texts, and the columns that it gives."""
    texts, columns = [], []
    for item in listed:
        expression, name = _aliased(item)
        text, reads = _text(expression, resolve), _resolved(expression, resolve)[1]
        if _COLUMN.fullmatch(expression) and reads and name in ("", reads[0][1]):
            columns.append(reads[0])
        else:
            columns.append((None, name))
            # Any other name is one that DataFusion made from the expression itself.
            text += f" AS {name}" if name.isidentifier() else ""
        texts.append(text)
    return texts, columns


def _narrowed(operator: Operator, columns: Columns) -> Columns:
    if "projection" not in operator.fields:
        return columns
    return _resolved(operator.fields["projection"], _among(columns))[1]


def _aliased(item: str) -> tuple[str, str]:
    """The two sides of `expression as name`. The name is empty if there is none."""
    word = next((token for token in tokens(item) if token[0] == "as"), None)
    if word is None:
        return item, ""
    return item[: word.start()].strip(), _bare(item[word.end() :].strip())


def _bare(name: str) -> str:
    quote = name[:1]
    return name[1:-1].replace(quote * 2, quote) if quote in ("'", '"') else name


def _identifier(name: str) -> str:
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


def _fetch(operator: Operator) -> int | None:
    fields = operator.fields
    text = fields.get("fetch") or fields.get("limit") or fields.get("lim") or ""
    found = re.match(r"\[?(\d+)", text) or re.match(r"TopK\(fetch=(\d+)", fields.get("", ""))
    return int(found[1]) if found else None
