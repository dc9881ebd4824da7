"""Opening, copying and reading Lance tables, and counting what that reads."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from gqt import GqtError, PlanningError
from gqt.errors import shorten

if TYPE_CHECKING:
    from lance import LanceDataset

Dataset: TypeAlias = "LanceDataset"
"""A `lance.LanceDataset`: one table at one version, with caches and I/O counts of its own."""

_SOURCE_PLACE = re.compile(r",?\s*(?:location: )?[^\s,]+\.rs:\d+(?::\d+)?")
_WRAPPING = re.compile(r"^(?:(?:External error|LanceError\(\w+\)|Invalid user input): )+")


def library() -> Any:
    """The `lance` module. Import it only through here."""
    # Lance logs straight to stderr, and reads this when it is first imported.
    os.environ.setdefault("LANCE_LOG", "error")
    import lance

    return lance


def lance_message(error: BaseException) -> str:
    """What Lance said, without the places in its own source."""
    # Some of its messages come in pieces, as several arguments.
    said = "".join(map(str, error.args))
    return shorten(_WRAPPING.sub("", _SOURCE_PLACE.sub("", said)).strip(), 500)


@contextmanager
def failing_as(kind: type[GqtError], doing: str) -> Iterator[None]:
    """Raise what Lance raises inside as `kind`, with the cause `<doing>: <Lance's message>`.

    Lance's exception classes overlap, so only the call that failed tells what kind of fault it is.
    """
    try:
        yield
    except (ValueError, OSError, RuntimeError, TypeError, KeyError, OverflowError) as error:
        raise kind(f"{doing}: {lance_message(error)}") from None


def open_table(path: Path, version: int | None = None) -> Dataset:
    """A cold handle on the table's latest version, or on `version`. Raises `PlanningError`."""
    with failing_as(PlanningError, f"cannot open the table `{path.stem}`"):
        return library().dataset(path, version=version)


def private_copy(source: Path, target: Path) -> None:
    """Copy a table, or a folder of tables, so that writing to the copy leaves the source alone.

    Lance never rewrites a file in place, so hard links do. Anything else that changes a file of
    the copy must unlink it first. `target` may be an empty folder.
    """
    for folder, _, names in os.walk(source, followlinks=True):
        # Not `copytree`, which would make the copy of a read-only folder read-only too.
        into = target / Path(folder).relative_to(source)
        into.mkdir(parents=True, exist_ok=True)
        for name in names:
            original = Path(folder, name).resolve()
            try:
                os.link(original, into / name)
            except OSError:
                shutil.copyfile(original, into / name)


def scanner(
    dataset: Dataset, columns: Sequence[str], where: str | None, *, indexes: bool, **options: object
) -> Any:
    """A scanner that reads alike on any number of cores. Planning and execution both use it.

    `indexes` carries out the plan: False for a `sequential` scan. `options` go to Lance.
    """
    return dataset.scanner(
        columns=list(columns),
        filter=where,
        prefilter=True,
        use_scalar_index=indexes,
        # Read-ahead follows the number of cores and races with a limit, which moves I/O counts.
        fragment_readahead=1,
        batch_readahead=1,
        **options,
    )


def quote_column(name: str) -> str:
    """A column in Lance's SQL, where double quotes would make a string."""
    return "`" + name.replace("`", "``") + "`"


def quote_string(value: str) -> str:
    """A string in Lance's SQL, where a backslash is no escape."""
    return "'" + value.replace("'", "''") + "'"


class Meter:
    """Counts the reads of one cold run, over all its tables, for `Plan.counters`.

    Open every table through `open`, call `planned` between planning and execution, and then
    `counters`. Pass `scan_stats_callback=meter.scanned` to every scanner to get `rows scanned`.
    """

    def __init__(self) -> None:
        self._handles: dict[tuple[Path, int | None], Dataset] = {}
        self._counts: dict[str, int] = {}

    def open(self, path: Path, version: int | None = None) -> Dataset:
        """As `open_table`. A table that this run has opened before keeps its handle."""
        if (path, version) not in self._handles:
            self._handles[path, version] = open_table(path, version)
        return self._handles[path, version]

    def planned(self) -> None:
        """What was read until now was read by planning."""
        self._collect("planning io")

    def scanned(self, statistics: Any) -> None:
        # A scan of the legacy file format does not say, and silence must not read as zero.
        if "rows_scanned" in statistics.all_counts:
            self.add("rows scanned", statistics.all_counts["rows_scanned"])

    @property
    def rows_scanned(self) -> int:
        return self._counts.get("rows scanned", 0)

    def add(self, counter: str, amount: int) -> None:
        self._counts[counter] = self._counts.get(counter, 0) + amount

    def counters(self) -> dict[str, int]:
        """The counts so far. `io` is what execution read, and leaves out `planning io`."""
        self._collect("io")
        return dict(self._counts)

    def _collect(self, phase: str) -> None:
        # Only a handle's own counts include its index files; a scan's statistics miss them.
        reads = [handle.io_stats_incremental() for handle in self._handles.values()]
        self.add(f"{phase} bytes", sum(read.read_bytes for read in reads))
        self.add(f"{phase} requests", sum(read.read_iops for read in reads))
