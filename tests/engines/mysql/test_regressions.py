"""The public pairs of regressions and harmless edits, as far as these servers can run them."""

import re
from contextlib import closing

from gqt_runner.execution import Runner, read_case
from gqt_runner.snapshots import Policy, Update, decide
from support.regressions import pairs, write_fixture

SPELLINGS = {
    r"\bTEXT\b": "VARCHAR(50)",
    r"\blines\b": "`lines`",
    r"i / 20": "i DIV 20",
    r"ANALYZE;": "",
    r"DROP INDEX (([a-z]+)_\w+)": r"DROP INDEX \1 ON `\2`",
    r"engine: sqlite\nsettings: \{\}": "engine: ENGINE\nsettings: {sql_mode: PIPES_AS_CONCAT}",
}
NO_SUCH_SYNTAX = {"materialized_cte"}


def respelled(text, engine):
    for standard, ours in SPELLINGS.items():
        text = re.sub(standard, ours.replace("ENGINE", engine), text)
    return text


def test_no_edit_that_doubles_the_work_is_taken_for_harmless(project, name):
    write_fixture(project)
    for part in ("schema", "setup"):
        path = f"fixtures/shop/{part}.sql"
        project.write(path, respelled(project.read(path), name))
    project.write("pyproject.toml", "[tool.gqt]\nwork = true\n")
    found = {}
    with closing(Runner()) as runner:

        def recorded(pair, text, update):
            case = read_case(project.write(f"cases/{pair.name}.gqt", respelled(text, name)))
            snapshot = f"snapshots/{pair.name}.{name}.json"
            verdict = decide(runner, case, name, project.root / snapshot, Policy(update))
            assert verdict.written or not verdict.changes, verdict.message()
            return verdict, int(re.search(r'"rows": (\d+)', project.read(snapshot))[1])

        for pair in pairs():
            if pair.engine == "sqlite" and pair.name not in NO_SUCH_SYNTAX:
                _, before = recorded(pair, pair.before, Update.ALL)
                verdict, after = recorded(pair, pair.after, Update.ALL)
                direction = verdict.changes[0].direction if verdict.changes else "unchanged"
                found[pair.name] = (pair.label, direction, before, after)
    assert len(found) == 21
    for label, direction, before, after in found.values():
        if label == "worse":
            assert after > 2 * before, found
            assert direction == "worse", found
        else:
            assert direction != "worse", found
