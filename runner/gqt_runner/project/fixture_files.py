"""The files that make a fixture what it is, on any engine and any machine."""

from contextlib import suppress
from pathlib import Path

from gqt import GqtError
from gqt_runner.project.migrations import read_migrations

_READ = (".sql", ".pg", ".gq", ".csv", ".jsonl", ".parquet", ".yaml", ".toml", ".json")


def files_of_fixture(folder: Path) -> list[Path]:
    own = (path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    files = sorted(path for path in own if path.suffix.lower() in _READ and path.is_file())
    files += sorted(folder.glob("*.lance/_versions/*.manifest"))
    with suppress(GqtError):
        migrations = read_migrations(folder / "fixture.toml")
        files += [*(script.at.path for script in migrations.schema), *migrations.watched]
    return files
