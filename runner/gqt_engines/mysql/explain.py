"""One statement's plan: EXPLAIN, and what EXPLAIN leaves out."""

import json
import re
from collections.abc import Collection, Iterator
from copy import copy
from dataclasses import replace

from gqt import Fact, Plan
from gqt.plan import Node, PlannedSql, as_node, scans
from gqt.sql import tokens
from gqt_engines.mysql.driver import Connection, ask, flavour_on
from gqt_engines.mysql.flavours import MARIADB
from gqt_engines.mysql.plans import PlanReader, tables_in
from gqt_engines.mysql.rewritten import Mention, Rewritten
from gqt_engines.mysql.scans import Native
from gqt_engines.mysql.schema import Schema
from gqt_engines.mysql.text import DIALECT, PLACEHOLDER, in_standard_spelling, unquoted
from gqt_engines.sql import Write, assignments, first_word, lookups, with_lookups

SHOWS = frozenset(
    {
        Fact.ACCESS,
        Fact.INDEXES,
        Fact.INDEX_NAMES,
        Fact.COVERING,
        Fact.JOINS,
        Fact.SORTS,
        Fact.PRUNING,
    }
)
READS = ("SELECT", "WITH", "TABLE", "VALUES", "(")
WRITES = ("INSERT", "REPLACE", "UPDATE", "DELETE")
_REWRITTEN_QUERY = 1003
_TEXT_MEMBER = re.compile(r'(?m)^(\s*"\w+": )"(.*)"(,?)$')


def has_plan(sql: str) -> bool:
    return first_word(sql) in (*READS, *WRITES)


def is_write(plan: Plan) -> bool:
    return plan.physical["node"] in ("WithForeignKeys", "Insert", "Replace", "Update", "Delete")


def explain(connection: Connection, schema: Schema, sql: str, params: object = None) -> Plan:
    """`sql` and `params` are in the driver's style."""
    [(native,)] = ask(connection, f"EXPLAIN FORMAT=JSON {sql}", params)
    dependent = set()
    if flavour_on(connection) is MARIADB:
        # Only the table says which subqueries are run for each row, and only it leaves the note.
        rows = ask(connection, f"EXPLAIN EXTENDED {sql}", params)
        dependent = {row[0] for row in rows if re.match("DEPENDENT|UNCACHEABLE", row[1] or "")}
    notes = [text for _, code, text in ask(connection, "SHOW WARNINGS") if code == _REWRITTEN_QUERY]
    document, rewritten = read_json(native), Rewritten(" ".join(notes), schema)
    written = in_standard_spelling(sql)
    mentions = _mentions(document, rewritten, written, schema)
    reader = PlanReader(document, rewritten, mentions, schema, dependent)
    tree = reader.tree
    if rewritten.sorts_in_an_aggregate:
        tree = {"node": "Aggregate", "sorts": True, "inputs": [tree]}
    unseen: list[Node] = [
        as_node({"node": "Function", "function": name, "may_read": True})
        for name in sorted(rewritten.functions)
    ]
    tree = {"node": "WithSubplans", "inputs": [tree, *unseen]} if unseen else tree
    views = {name.lower(): f"CREATE VIEW v AS {query}" for name, query in schema.views.items()}
    placeholder = None if params is None else PLACEHOLDER
    return Plan(
        {"physical_plan": _as_a_write(tree, written, reader.written, schema)},
        SHOWS,
        native,
        sql=PlannedSql(written, DIALECT, placeholder, copy(params), views),
    )


def read_json(text: str) -> Native:
    """MariaDB does not escape the strings within its conditions."""
    try:
        document: Native = json.loads(text)
    except ValueError:
        escaped = _TEXT_MEMBER.sub(lambda line: line[1] + json.dumps(line[2]) + line[3], text)
        document = json.loads(escaped)
    return document


def _mentions(document: Native, rewritten: Rewritten, sql: str, schema: Schema) -> list[Mention]:
    """The note lacks the subqueries that were run while planning. The statement has those."""
    mentions, tables = rewritten.mentions, [native for native, _ in tables_in(document)]
    named = {one.alias for one in mentions}
    lost = "optimized away" in str(document) or "optimized_away" in str(document)
    lost |= len(tables) > len(mentions) or any(one["table_name"] not in named for one in tables)
    if not lost:
        return mentions
    from gqt_engines.sql.expressions import table_names

    known = {(one.table, one.alias) for one in mentions}
    folded = {name.casefold(): name for name in schema.relations}
    queries = [PLACEHOLDER.sub("0", sql).replace("%%", "%")]
    queries += [query for name, query in schema.views.items() if name in sql]
    pairs = dict.fromkeys(
        (folded[table], alias)
        for query in queries
        for table, aliases in table_names(query, DIALECT).items()
        for alias in aliases
        if table in folded
    )
    more = [Mention(*pair) for pair in pairs if pair not in known]
    # One that is read twice under one name may have lost either mention.
    return [*mentions, *(more or (replace(one, select=None) for one in mentions))]


def _as_a_write(tree: Node, sql: str, marked: Collection[str], schema: Schema) -> Node:
    """With the lookups of foreign keys, and with triggers, of which EXPLAIN says nothing."""
    words = [token[0] for token in tokens(sql)]
    verb, rest = _verb(words)
    if verb not in WRITES:
        return tree
    if verb in ("INSERT", "REPLACE"):
        head = [unquoted(word) for word in rest[:6]]
        targets = [name for name in head if name in schema.relations][:1]
    else:
        # MariaDB does not mark the target of a write that joins.
        read = {scan.get("table") or "" for scan in scans(tree)}
        targets = sorted(marked or read & schema.relations.keys())
    if tree["node"] == "Unknown" and not tree["inputs"]:
        tree = {"node": "Values"}
    inputs = [tree]
    upserts = "DUPLICATE" in map(str.upper, words)
    events = {"INSERT", "DELETE"} if verb == "REPLACE" else {verb, "UPDATE" * upserts}
    for target in targets:
        if target in schema.relations and events & schema.relations[target].triggers:
            inputs.append(as_node({"node": "Trigger", "target": target, "may_read": True}))
    node = as_node({"node": verb.capitalize(), "target": ", ".join(targets), "inputs": inputs})
    writes = [write for target in targets for write in _writes(target, events, words)]
    return with_lookups(node, lookups(writes, schema.referring_to))


def _verb(words: list[str]) -> tuple[str, list[str]]:
    """Past any common table expressions, with the words after it."""
    depth = 0
    for position, word in enumerate(words):
        depth += (word == "(") - (word == ")")
        if not depth and word.upper() in ("SELECT", *WRITES):
            return word.upper(), words[position + 1 :]
    return "SELECT", []


def _writes(table: str, events: Collection[str], words: list[str]) -> Iterator[Write]:
    if "DELETE" in events:
        yield Write(table)
    elif "UPDATE" in events:
        # `SET a.b = 1` assigns to b, and an upsert has UPDATE where any other write has SET.
        bare = [word for n, word in enumerate(words) if "." not in words[n : n + 2]]
        bare = ["SET" if n and word.upper() == "UPDATE" else word for n, word in enumerate(bare)]
        yield Write(table, frozenset(unquoted(c) for some in assignments(bare) for c in some))
