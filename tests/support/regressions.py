"""The public pairs of a query before and after an edit, as cases."""

import tomllib
from dataclasses import dataclass

from support import shared


@dataclass(frozen=True)
class Pair:
    label: str
    """`worse` or `neutral`."""
    name: str
    engine: str
    before: str
    after: str
    """The text of each side's case, which ends with its one query."""


def pairs(*, two_rows=False):
    """One for each edit and engine. Their fixture, `shop`, is written by `write_fixture`."""
    document = _document()
    for label in ("worse", "neutral"):
        for name, edit in document[label].items():
            setups = edit.get("setup", ""), edit.get("setup", "") + edit.get("after_setup", "")
            queries = edit["before"], edit.get("after", edit["before"])
            for engine in edit.get("engines", ["sqlite", "postgres"]):
                head = f"--- runner\nengine: {engine}\nsettings: {edit.get('settings', '{}')}\n"
                head += f"--- fixture {'tiny' if two_rows else 'shop'}\n"
                sides = (head + _steps(*side) for side in zip(setups, queries, strict=True))
                yield Pair(label, name, engine, *sides)


def _steps(setup, query):
    text = f"--- setup\n{setup}\nANALYZE;\n" if setup else ""
    return text + f"--- query name: q\n{query}\n"


def write_fixture(project):
    document = _document()
    tiny = document["setup"].replace("i < 20000", "i < 2").replace("2000", "2")
    for name, setup in (("shop", document["setup"]), ("tiny", tiny)):
        project.write(f"fixtures/{name}/schema.sql", document["schema"])
        project.write(f"fixtures/{name}/setup.sql", setup + "ANALYZE;")


def _document():
    return tomllib.loads(shared("regressions/pairs.toml").read_text())
