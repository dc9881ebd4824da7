"""Suggested claims, on the public pairs of regressions and harmless edits."""

from contextlib import closing

from gqt import GqtError
from gqt.claims import claim_failure
from gqt_runner.execution import Runner, read_case
from gqt_runner.explaining import Request, explanations
from support import require
from support.regressions import pairs, write_fixture


def refuted(runner, project, pair, first, second):
    """The claims that are suggested for one side, and that the other side refutes."""
    path = project.write("cases/first.gqt", first)
    said = list(explanations(runner, read_case(path), Request(write=True)))
    assert not any(isinstance(one, GqtError) for one in said), said
    claims = path.read_text().removeprefix(first)
    case = read_case(project.write("cases/second.gqt", second + claims))
    [step_run] = case.step_runs()
    with runner.open(case, pair.engine) as run:
        statement = run.statement(step_run)
        seen = run.observe(step_run, statement, run.perform(step_run, statement))
        failures = {one.text: claim_failure(one, seen, pair.engine) for one in run.claims(step_run)}
    assert all(failure.cause == "claim" for failure in failures.values() if failure), failures
    return [text for text, failure in failures.items() if failure]


def test_suggested_claims_stop_regressions_and_nothing_else(project):
    require("postgres")
    write_fixture(project)
    project.write("pyproject.toml", "")
    stopped = {"worse": {}, "neutral": {}, "gain": {}}
    with closing(Runner()) as runner:
        for pair in pairs():
            key = pair.name, pair.engine
            stopped[pair.label][key] = refuted(runner, project, pair, pair.before, pair.after)
            if pair.label == "worse":
                stopped["gain"][key] = refuted(runner, project, pair, pair.after, pair.before)
    worse = stopped["worse"].values()
    assert (len(worse), len(stopped["neutral"])) == (31, 16)
    by_plan = sum(any(not text.startswith("work") for text in claims) for claims in worse)
    assert by_plan >= 21
    assert not {key: claims for key, claims in stopped["gain"].items() if claims}
    assert not {key: claims for key, claims in stopped["neutral"].items() if claims}
    assert not [key for key, claims in stopped["worse"].items() if not claims]
