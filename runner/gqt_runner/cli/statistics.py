"""`gqt statistics pull`."""

from contextlib import suppress
from pathlib import Path

from gqt import EngineUnavailable, GqtError, Location
from gqt.engine import Pulling
from gqt.errors import listing, printable
from gqt.statistics import Mask, Statistics
from gqt_runner.execution import load_engine
from gqt_runner.progress import Stage
from gqt_runner.project import engines_by_driver, write_atomically


def pull_statistics(url: str, out: Path, mask: Mask) -> None:
    if both := sorted(set(mask.keep) & set(mask.hide)):
        raise GqtError(f"--keep and --hide both name {listing(both)}")
    name, engine = _engine_for(url)
    with Stage("reading the statistics"):
        pulled = engine.pull_statistics(url, mask)
    if not pulled.tables:
        raise GqtError("the database has no tables", hint="name the application's database")
    statistics = Statistics(name, pulled.engine_version, pulled.tables, pulled.settings)
    write_atomically(out.resolve(), statistics.dumps().encode())
    lines = [
        f"Wrote {Location(out.absolute())}, from {name} {pulled.engine_version}. "
        f"Tables: {len(pulled.tables):,}.",
        *pulled.notes,
        "",
        *_revealed(list(pulled.revealed), mask),
    ]
    print(printable("\n".join(lines)))


def _engine_for(url: str) -> tuple[str, Pulling]:
    able = []
    for name in sorted(set(engines_by_driver().values())):
        with suppress(EngineUnavailable):
            if pulling := load_engine(name, {}).can.get(Pulling):
                if pulling.pulls_from(url):
                    return name, pulling
                able.append(name)
    # The URL may hold a password, so it is not repeated.
    hint = f"give the URL of a database, or its file. The engines that can are {listing(able)}"
    raise GqtError("no engine can pull statistics from there", hint=hint)


def _revealed(columns: list[str], mask: Mask) -> list[str]:
    if not columns:
        return ["The file holds sizes and counts, and no value of any column."]
    rule = (
        "Nothing was masked but what --hide names."
        if mask.keep_values
        else "Numbers, dates and times are kept, as are booleans, enums and a few common texts."
    )
    return [
        f"{rule} The file holds real values of these columns:",
        *(f"  {column}" for column in columns),
        "Read it before you commit it. --hide TABLE.COLUMN leaves out a column's values.",
    ]
