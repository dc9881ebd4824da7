"""Checking an adapter's replies, and reading them as the engine protocol's types."""

from typing import Any

from gqt import Column, Fact, GqtError, Plan, Result, Statement
from gqt.engine import Catalog, Index, Table, Work
from gqt.plan import scans
from gqt.text import validate

PROTOCOL = 1

_OMNIGRAPH_KEYS = {"explain_version", "route", "logical_hash"}
_OMNIGRAPH_SHOWS = frozenset(Fact) - {
    *(Fact.COVERING, Fact.MEMO, Fact.HYDRATION, Fact.PIPELINES),
    *(Fact.PRUNING, Fact.DISTRIBUTION),
}


def check_reply(op: str, reply: dict[str, Any]) -> None:
    refused = "error" in reply or "unsupported" in reply
    if op == "hello" and reply.get("protocol", PROTOCOL) != PROTOCOL:
        cause = f"the adapter speaks protocol {reply['protocol']}, and pytest-gqt speaks {PROTOCOL}"
        raise GqtError(cause)
    validate({"refusal" if refused else op: reply}, "adapter.schema.json", "reply of the adapter")
    if reply.get("plan") is not None:
        validate(reply["plan"], "plan/plan.schema.json", "plan from the adapter")
        _check_index_facts(Plan(reply["plan"]))
    width = len(reply.get("columns", ()))
    if any(not isinstance(row, list) or len(row) != width for row in reply.get("rows") or ()):
        raise GqtError(f"each of the adapter's rows must be a list of {width}, as `columns` is")


def _check_index_facts(plan: Plan) -> None:
    """They are JSON within a string, into which the schema does not look."""
    try:
        facts = plan.index_facts()
    except ValueError as error:
        raise GqtError(f"the adapter's `index_facts` are not JSON: {error}") from None
    entry = {"query": "", "index_facts": facts}
    snapshot = {"format": 1, "engine": "", "queries": {"plan": entry}}
    validate(snapshot, "snapshot.schema.json", "`index_facts` row from the adapter")


def read_result(reply: dict[str, Any], statement: Statement, shows: list[str] | None) -> Result:
    """`shows` is what the adapter declared of all its plans."""
    document, plan = reply.get("plan"), None
    if document is not None:
        plan = Plan(
            document,
            _facts(document, reply.get("shows", shows)),
            reply.get("native", ""),
            ran={int(node): side for node, side in reply.get("ran", {}).items()},
            counters=reply.get("counters") or {},
            estimates=True,
        )
    elif statement.explain and not statement.writes:
        raise GqtError("the adapter gave no `plan` for a query, so nothing of it can be checked")
    columns = [Column(**column) for column in reply.get("columns", ())]
    work = Work(**reply["work"]) if statement.count_work and reply.get("work") else None
    if statement.count_work and plan and not work:
        hint = "give it whenever `count_work` is true, or take `work` out of `capabilities`"
        raise GqtError("the adapter gave no `work` for a statement with a plan", hint=hint)
    return Result(plan, columns, reply.get("rows"), reply.get("affected"), work)


def _facts(document: dict[str, Any], declared: list[str] | None) -> frozenset[Fact]:
    if declared is not None:
        return frozenset(map(Fact, declared))
    tables = [scan.get("table") or "" for scan in scans(document["physical_plan"])]
    if not (_OMNIGRAPH_KEYS & document.keys() or any(t.startswith("node:") for t in tables)):
        return frozenset()
    # These came late to Omnigraph, so only a document that has them shows that it could.
    hydrates = "late_materialization" in document.get("passes", ()) or any(
        row["statistic"].startswith("hydrate_rows(") for row in document.get("statistics", ())
    )
    late = {
        Fact.MEMO: "memo" in document,
        Fact.PIPELINES: "pipelines" in document,
        Fact.HYDRATION: hydrates,
    }
    return _OMNIGRAPH_SHOWS | {fact for fact, shown in late.items() if shown}


def read_catalog(reply: dict[str, Any]) -> Catalog:
    return {
        name: Table(table["columns"], [Index(**index) for index in table.get("indexes", ())])
        for name, table in reply["tables"].items()
    }
