"""What one pytest run keeps for its cases."""

from functools import cached_property
from pathlib import Path

import pytest

from gqt import GqtError
from gqt.failure import Failure
from gqt_runner.execution import Runner, cases_to_run
from gqt_runner.project import Listing, cases_in, check_engine
from gqt_runner.snapshots import Policy, Update


class State:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._listings: dict[Path, Listing | GqtError] = {}
        self.runner = Runner()
        self.engines = _selected_engines(config.getoption("gqt_engines"))
        self.update_rows: bool = config.getoption("gqt_update_rows")
        self.guard_files: dict[Path, bool] | None = None
        """Whether each golden file that the guard compared held. None if the guard was off."""
        self.run_failures: list[Failure] = []
        """Those of the run as a whole, and of no one test: the guard's."""

    @cached_property
    def policy(self) -> Policy:
        """Read late: in a project with no case, UPDATE_SNAPSHOTS may be another tool's."""
        option = self._config.getoption
        update = Update.from_environment()
        return Policy(
            # The flag is syrupy's own.
            update=Update.ALL if option("update_snapshots", False) else update,
            snapshots=not option("gqt_no_snapshots"),
            skip_missing=option("gqt_skip_missing"),
        )

    def cases_in(self, path: Path, *, to_run: bool = False) -> Listing:
        if path not in self._listings:
            try:
                self._listings[path] = (
                    cases_to_run(self.runner, path, self.engines) if to_run else cases_in(path)
                )
            except GqtError as error:
                self._listings[path] = error
        listing = self._listings[path]
        if isinstance(listing, GqtError):
            raise listing
        return listing


def _selected_engines(option: str | None) -> list[str] | None:
    if option is None:
        return None
    names = [name.strip() for name in option.split(",")]
    try:
        for name in names:
            check_engine(name, None)
    except GqtError as error:
        raise pytest.UsageError(f"--gqt-engines: {error}") from None
    return names
