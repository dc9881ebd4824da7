"""`strip`, `keep`, `search_time`, and the report of rules that match nothing."""

import pytest

from gqt_runner.snapshots import Update
from support.corpora import EVALUATE, printing, recorded, write_corpus

STRIP = [{"under": "$.search", "keys": "*_ms"}, {"at": "$.error", "from": " Search report: "}]
CLOCK = {"spent": "$.search.spent_ms", "limit": "$.search.limit_ms"}


def test_timings_go_under_the_search_report_and_inputs_stay(project):
    document = {
        "input": {"step_ms": 60000},
        "selected": {"pane_retention_ms": 5, "filter": "took = '9ms'"},
        "search": {"solver_ms": 3, "rounds": [{"lp_ms": {"a_ms": 1}, "cuts": 2}], "x_ms_y": 1},
        "error": 'no plan. Search report: {"solver_ms": 3}\nmore',
    }
    assert recorded(project, document, strip=STRIP) == document | {
        "search": {"rounds": [{"cuts": 2}], "x_ms_y": 1},
        "error": "no plan.",
    }


@pytest.mark.parametrize(
    ("rule", "document", "left"),
    [
        ({"at": "$[?@ > 1]"}, [2, 1, 3, 4, 0], [1, 0]),
        ({"at": "$..a"}, {"a": {"a": 1}, "b": [{"a": 2}]}, {"b": [{}]}),
        ({"at": "$[0,0]"}, [1, 2], [2]),
        ({"under": "$..s", "keys": ["t", "u?"]}, {"s": {"s": {"t": 1, "u1": 1}}}, {"s": {"s": {}}}),
        ({"under": "$.t", "keys": "t"}, {"t": {"t": 1}}, {"t": {}}),
        ({"at": "$.e", "matching": r" in \d+ ms"}, {"e": ["no in 3 ms!", 1]}, {"e": ["no!", 1]}),
        ({"at": "$", "from": "."}, "a.b", "a"),
    ],
)
def test_each_form_of_rule(project, rule, document, left):
    assert recorded(project, document, strip=[rule]) == left


def test_key_order_and_the_last_digits_of_a_float_are_no_change(project):
    assert list(recorded(project, {"b": 0.1 + 0.2, "a": 2**70}).items()) == [
        ("a", 2**70),
        ("b", 0.3),
    ]
    assert printing(project, {"a": 2**70, "b": 0.3}).outcome == "passed"
    assert printing(project, {"a": 2**70, "b": 0.300000000001}).outcome == "failed"


def test_claims_see_what_is_stripped_as_gone_and_what_is_not_kept_as_there(project):
    document = {"search": {"a_ms": 1, "n": 2}, "plans": [{"won": False}, {"won": True, "x": 1}]}
    fields = {"strip": STRIP, "keep": ["$.plans[?@.won == true]", "$.error"]}
    claims = ["at $.search.a_ms absent", "at $.search.n == 2"]
    assert recorded(project, document, claims=claims, **fields) == {"plans": [document["plans"][1]]}


def test_a_document_with_nothing_that_keep_names_is_kept_whole(project):
    assert recorded(project, {"error": "no plan"}, keep="$.selected") == {"error": "no plan"}


@pytest.mark.parametrize("spent", [600, 601.5])
def test_a_search_that_ran_out_of_time_fails_even_an_update(project, spent):
    document = {"search": {"spent_ms": spent, "limit_ms": 600}}
    verdict = printing(project, document, Update.ALL, strip=STRIP, search_time=CLOCK)
    assert f"used up its time: $.search.spent_ms is {spent} of 600" in verdict.message()
    assert project.snapshots() == {}


@pytest.mark.parametrize(
    "search",
    [
        {"spent_ms": 599, "limit_ms": 600, "status": "evaluation_budget"},
        {"spent_ms": 900, "limit_ms": None},
        {"limit_ms": 600},
        None,
    ],
)
def test_any_other_search_is_fine(project, search):
    assert printing(project, {"search": search}, Update.ALL, strip=STRIP, search_time=CLOCK).written


def test_a_time_that_is_no_number_is_not_passed_over(project):
    document = {"search": {"spent_ms": "601ms", "limit_ms": 600}}
    assert "needs a number" in printing(project, document, Update.ALL, search_time=CLOCK).message()


def test_a_rule_that_matches_nothing_is_reported_only_of_a_whole_corpus(project):
    queries = {
        "planned": "print(json.dumps({'search': {'a_ms': 1}}))",
        "refused": "print(json.dumps({'error': 'no. Search report: 1'}))",
        "slow": {"query": "1", "skip_reason": "slow"},
    }
    fields = {
        "command": EVALUATE,
        "strip": [*STRIP, {"under": "$.search", "keys": "*_secs"}],
        "sections": {"search": "$.saerch", "failure": "$.error"},
    }
    write_corpus(project, queries, **fields)
    for ran in (project.update(), project.pytest("-n", "2")):
        ran.passed('"*_secs"} matches nothing', "warning: the `search` section $.saerch matches")
        assert ran.out.count("matches nothing") == 2
    assert "matches nothing" not in project.pytest("-k", "planned").passed().out
    write_corpus(project, queries | {"refused": "sys.exit(1)"}, **fields)
    assert "matches nothing" not in project.pytest().failed().out
