"""EXPLAIN's JSON, of either server, as a tree in our model.

Its conditions are left out. They are full of the optimizer's own wrappers, and of values that it
read from rows while it planned. What claims need of them is read from the statement's text.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from gqt.plan import Node, as_node
from gqt_engines.mysql.conversions import converted_columns
from gqt_engines.mysql.rewritten import Mention, Rewritten
from gqt_engines.mysql.scans import Native, access_of, pair_with_mentions, pruning_of
from gqt_engines.mysql.schema import Schema
from gqt_engines.mysql.text import STRING

_OPERATORS = {
    "grouping_operation": "Aggregate",
    "duplicates_removal": "Distinct",
    "windowing": "Window",
    "window_functions_computation": "Window",
    "filesort": "Sort",
    "temporary_table": "TemporaryTable",
    "buffer_result": "TemporaryTable",
}
_SET_OPERATIONS = {"union": "Union", "intersect": "Intersect", "except": "Except"}
_STORED = ("materialized_from_subquery", "materialized")
_ANSWERED_BY_AN_INDEX = ("select tables optimized away", "no matching min/max row")
_READS_NOTHING = re.compile(
    r"no tables used|impossible (where|having)|zero limit|query plan is not ready"
    r"|no matching rows? after partition pruning"
)
_NO_ROW = (
    "a lookup by a unique key is run while planning, and this one found no row, so the server "
    "made no plan: give the query a key that a row has, or add that row"
)


def tables_in(native: object, select: int | None = None) -> Iterator[tuple[Native, int | None]]:
    """Each table that is read, with the number of its select."""
    if isinstance(native, dict):
        select = native.get("select_id", select)
        if "table_name" in native and not _is_made_up(native) and not native.get("insert"):
            yield native, select
    if isinstance(native, dict | list):
        for part in native.values() if isinstance(native, dict) else native:
            yield from tables_in(part, select)


def _is_made_up(native: Native) -> bool:
    return native["table_name"].startswith("<") or any(
        key in native for key in (*_STORED, "table_function")
    )


class PlanReader:
    def __init__(
        self,
        document: Native,
        rewritten: Rewritten,
        mentions: Sequence[Mention],
        schema: Schema,
        dependent: Collection[int],
    ) -> None:
        """`dependent` has the numbers of the selects that MariaDB runs for each row."""
        self._rewritten, self._schema, self._dependent = rewritten, schema, dependent
        self._mentions = [one for one in mentions if not one.inserted_into]
        self._paired = pair_with_mentions(list(tables_in(document)), self._mentions, schema)
        known = [one for one in mentions if one.table in schema.relations]
        aliases = {one.alias: schema.relations[one.table] for one in known}
        self._converted = converted_columns(rewritten.conditions, aliases)
        self._select: int | None = None
        self._recursing = False
        self.written: set[str] = set()
        """The tables that the plan marks as updated or deleted from."""
        self.tree = self._block(document["query_block"])

    def _block(self, native: Native) -> Node:
        """An object that holds a source of rows, and perhaps subqueries."""
        outer = self._select, self._recursing
        self._select = native.get("select_id", self._select)
        self._recursing |= bool(native.get("recursive"))
        parts = [part for key in native if (part := self._source(key, native[key]))]
        if "message" in native:
            parts.append(self._message(native["message"]))
        node: Node = parts[0] if len(parts) == 1 else {"node": "Unknown", "inputs": parts}
        node = self._with_subqueries(node, native)
        self._select, self._recursing = outer
        return node

    def _source(self, key: str, native: object) -> Node | None:
        if key.endswith("subqueries") or not isinstance(native, dict | list):
            return None
        if key == "table" and isinstance(native, dict):
            inserts = native.get("insert") or native.keys() <= {"table_name", "partitions"}
            return None if inserts else self._table(native)
        if key not in _OPERATORS and not re.search(r"'(table|message|query_block)':", str(native)):
            return None
        if isinstance(native, list):
            return self._join(native)
        if "query_specifications" in native:
            return self._set_operation(key, native)
        if key == "filesort" and "table" not in str(native):
            return None
        node = self._block(native)
        if (
            native.get("using_filesort")
            or "filesort" in str(native.get("sorts", ""))
            or any(window.get("using_filesort") for window in native.get("windows", ()))
        ):
            node = {"node": "Sort", "inputs": [node]}
        return {"node": _OPERATORS[key], "inputs": [node]} if key in _OPERATORS else node

    def _set_operation(self, key: str, native: Native) -> Node:
        outer, inputs = self._recursing, []
        self._recursing |= key == "recursive_union"
        for part in native["query_specifications"]:
            inputs.append(self._block(part.get("query_block", part)))
        self._recursing = outer
        named = re.match(r"<?([a-z]*)", native.get("table_name") or key)
        kind = _SET_OPERATIONS.get(named[1] if named else "", "Union")
        if key == "recursive_union" or "'recursive': True" in str(native["query_specifications"]):
            kind = "RecursiveUnion"
        node: Node = inputs[0] if key == "unary_result" else {"node": kind, "inputs": inputs}
        node = self._with_subqueries(node, native)
        # MariaDB's JSON leaves out the sort of a union.
        unsaid = "using_temporary_table" not in native and self._rewritten.sorts_a_union
        sorts = native.get("using_filesort") or unsaid
        return {"node": "Sort", "inputs": [node]} if sorts else node

    def _join(self, members: Sequence[Native]) -> Node:
        tree: Node = {}
        for member in members:
            node, table = self._block(member), _first_table(member)
            if not tree:
                tree = node
                continue
            tree = {"node": _join_method(member, table), "inputs": [tree, node]}
            mention = self._paired.get(id(table))
            join_type = mention.join_type if mention else ""
            if table.get("not_exists"):
                join_type = "anti"
            elif "first_match" in table or table.get("table_name", "").startswith("<subquery"):
                join_type = "semi"
            tree["join_type"] = join_type or "inner"
        return tree

    def _with_subqueries(self, node: Node, native: Native) -> Node:
        found = [one for key in native if key.endswith("subqueries") for one in native[key]]
        # Kept apart, so that a subquery is not taken for one more side of a join.
        subplans = [self._subquery(one) for one in found]
        return {"node": "WithSubplans", "inputs": [node, *subplans]} if subplans else node

    def _subquery(self, native: Native) -> Node:
        text = str(native)
        number = re.search(r"'select_id': (\d+)", text)
        again = native.get("dependent") or (number and int(number[1]) in self._dependent)
        again = again or native.get("cacheable") is False
        return {"node": "SubPlan" if again else "InitPlan", "inputs": [self._block(native)]}

    def _table(self, native: Native) -> Node:
        if "table_name" not in native:
            return self._with_subqueries(self._message(native.get("message", "")), native)
        alias, mention = native["table_name"], self._paired.get(id(native))
        node: Node
        if stored := next((native[key] for key in _STORED if key in native), None):
            node = self._stored(alias, stored)
        elif "table_function" in native:
            node = {"node": "FunctionScan", "binding": alias, "may_read": False}
        elif mention:
            node = self._scan(native, mention)
        elif self._recursing or alias.startswith("<"):
            node = {"node": "WorkTable"}
        else:
            node = {"node": "Scan", "table": None, "binding": alias, "may_read": True}
            node |= access_of(native, None)
        if native.get("using_filesort"):
            node = {"node": "Sort", "inputs": [node]}
        return self._with_subqueries(node, native)

    def _stored(self, alias: str, native: Native) -> Node:
        """A derived table, a view or a subquery whose rows are put in a temporary table."""
        node: Node = {"node": "SubqueryScan", "binding": None if alias.startswith("<") else alias}
        if "query_block" not in native:
            return node | {"node": "CTEScan"}
        lateral = native.get("lateral") or (native.get("dependent") and alias[0] != "<")
        rows = self._block(native["query_block"])
        return node | {"inputs": [{"node": "SubPlan" if lateral else "CTE", "inputs": [rows]}]}

    def _scan(self, native: Native, mention: Mention) -> Node:
        relation = self._schema.relations.get(mention.table)
        scan: Node = {"node": "Scan", "table": mention.table, "binding": mention.alias}
        scan |= access_of(native, relation)
        if relation and relation.partitions and "partitions" in native:
            scan["pruning"] = pruning_of(native, relation, self._rewritten.conditions)
        if converted := self._converted.get(mention.alias):
            scan["converted"] = converted
        if (rows := native.get("rows_examined_per_scan", native.get("rows"))) is not None:
            scan["estimate"] = {"rows": rows}
        if native.get("update") or native.get("delete"):
            self.written.add(mention.table)
        return scan

    def _message(self, message: str) -> Node:
        """What stands in place of a select's plan."""
        said = message.lower()
        if _READS_NOTHING.fullmatch(said):
            return {"node": "Result"}
        if "const table" in said or "unique row not found" in said:
            return {"node": "NoMatchingRow", "may_read": True, "advice": _NO_ROW}
        unpaired = [one for one in self._mentions if one not in self._paired.values()]
        # A subquery that was answered while planning is no longer in the rewritten text.
        own = [one for one in unpaired if one.select == self._select]
        own = own or [one for one in unpaired if one.select is None]
        if own and said in (*_ANSWERED_BY_AN_INDEX, "deleting all rows"):
            access = "index_probe" if said in _ANSWERED_BY_AN_INDEX else "sequential"
            scans: list[Node] = [
                {"node": "Scan", "table": one.table, "binding": one.alias, "access": access}
                for one in own
            ]
            if access == "sequential":
                return scans[0] | {"index": None, "index_query": None}
            return {"node": "MinMax", "inputs": [scan | {"covering": True} for scan in scans]}
        return as_node({"node": "Unplanned", "message": message, "may_read": True})


def _first_table(member: object) -> Native:
    if isinstance(member, dict) and isinstance(member.get("table"), dict):
        return dict.get(member, "table", {})
    parts = member.values() if isinstance(member, dict) else member
    below = map(_first_table, parts) if isinstance(member, dict | list) else ()  # type: ignore[call-overload]
    return next(filter(None, below), {})


def _join_method(member: Mapping[str, Native], table: Native) -> str:
    if buffer := member.get("block-nl-join"):
        return "HashJoin" if buffer.get("join_type") == "BNLH" else "NestedLoopJoin"
    # MySQL says `hash join` also where it has no equality to hash, and compares every pair.
    hashes = table.get("using_join_buffer") == "hash join" and _has_equality(table)
    return "HashJoin" if hashes else "NestedLoopJoin"


def _has_equality(table: Native) -> bool:
    from gqt_engines.sql.expressions import equality_sides, split

    condition = re.sub(STRING, "''", table.get("attached_condition", ""))
    condition = re.sub(r"<if>\(\w+\([^()]*\), ", "(", condition).replace(", true)", ")")
    own = {table["table_name"]}
    for part in split(condition):
        sides = [set(re.findall(r"`([^`]+)`\.`[^`]+`(?!\.)", s)) for s in equality_sides(part)]
        if own in sides and any(side and not side & own for side in sides):
            return True
    return False
