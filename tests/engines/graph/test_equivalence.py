"""An index or a cost choice changes what is read, and never which rows come back."""

import os
from collections import Counter
from random import Random

import pytest

from gqt import Statement
from support.graph_model import DECLARED, PARAMS, SCHEMA, Model
from support.graphs import read

SEEDS = int(os.environ.get("GRAPH_SEEDS", "8"))


def agree(result, expected, ordered):
    return result.rows == expected if ordered else Counter(result.rows) == Counter(expected)


def check_queries(model, indexed, bare, seen):
    for _ in range(6):
        body, expected, ordered = model.query()
        statement = read(body, DECLARED, PARAMS)
        chosen = indexed.session.run(statement)
        candidates, complete = indexed.session.candidates(statement, 32)
        results = {
            "chosen": chosen,
            "indexes hidden": indexed.session.run_without_indexes(statement),
            "never indexed": bare.session.run(statement),
            "saved": indexed.session.run_saved(Statement(indexed.session.save_plan(statement))),
            **{str(candidate.choice): candidate.run() for candidate in candidates},
        }
        for way, result in results.items():
            assert agree(result, expected, ordered), f"{way}\n{body}\n{result.rows}\n{expected}"
        facts = [fact for table in chosen.plan.index_facts().values() for fact in table]
        seen["partial"] += any(f["coverage"]["covered"] < f["coverage"]["total"] for f in facts)
        seen["rows"] += bool(expected)
        seen["every plan"] += complete and len(candidates) > 1


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_way_to_run_a_query_agrees_with_a_naive_evaluator(make_graph, seed):
    model = Model(Random(seed))
    indexed = make_graph(SCHEMA, model.records())
    bare = make_graph(SCHEMA, model.records(), indexes=False)
    seen = Counter()
    check_queries(model, indexed, bare, seen)
    for _ in range(6):
        body, affected = model.write()
        for graph in (indexed, bare):
            assert graph.write(body, DECLARED, **PARAMS) == affected, body
    check_queries(model, indexed, bare, seen)
    assert min(seen["partial"], seen["rows"], seen["every plan"]) > 0, seen
