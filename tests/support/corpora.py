"""Corpora in throwaway projects, and small programs that stand for planners."""

import json
from contextlib import closing

import psutil

from gqt_runner.execution import Runner
from gqt_runner.project import cases_in
from gqt_runner.snapshots import Policy, Update, decide

MANIFEST = "cases/x/corpus.json"

# The query is the program, so that one corpus can hold every kind of misbehaviour.
EVALUATE = ["{python}", "-S", "-c", "import json, os, sys, time; exec(sys.stdin.read())"]
SHOW_FILE = ["{python}", "-S", "-c", "print(open(input()).read())"]


def write_corpus(project, queries=None, **fields):
    """`queries` gives each id its text, or its other fields."""
    if queries is not None:
        fields["queries"] = [
            {"id": name} | ({"query": query} if isinstance(query, str) else query)
            for name, query in queries.items()
        ]
    return project.write(MANIFEST, json.dumps(fields, indent=1))


def verdict_of(project, name="q", update=Update.OFF, engine="command"):
    """One query's verdict, from a run in this process."""
    case = cases_in(project.root / MANIFEST).case(name)
    with closing(Runner()) as runner:
        snapshot = project.root / f"snapshots/x/{name}.{engine}.json"
        return decide(runner, case, engine, snapshot, Policy(update))


def printing(project, document, update=Update.OFF, **fields):
    """The verdict on a planner that prints this document, or these bytes."""
    data = document if isinstance(document, bytes) else json.dumps(document).encode()
    project.write("cases/x/document", data)
    write_corpus(project, {"q": "document"}, command=SHOW_FILE, **fields)
    return verdict_of(project, update=update)


def recorded(project, document, **fields):
    """What the snapshot holds of a planner that prints this document."""
    verdict = printing(project, document, Update.ALL, **fields)
    assert verdict.outcome == "passed", verdict.message()
    return project.json("snapshots/x/q.command.json")["queries"]["q"]["document"]


def survivors(project):
    """The processes that still run in the project's folder."""
    return [
        process
        for process in psutil.process_iter(["cwd", "status"])
        if (process.info["cwd"] or "").startswith(str(project.root))
        and process.info["status"] != psutil.STATUS_ZOMBIE
    ]
