"""The planner reads the real size of each file, so those are lengthened with holes."""

import os
from pathlib import Path
from tempfile import TemporaryFile

from gqt import GqtError
from gqt_engines.postgres.driver import Connection
from gqt_engines.postgres.production.layout import OWN_SCHEMA

MOST_PAGES = 2**31 - 1

_MOST_BYTES = 32 * 2**40
_PROBE_BYTES = 4 * 2**20
_FILES = f"""
    SELECT current_setting('data_directory') || '/' || pg_relation_filepath(c.oid),
        relpages::bigint * current_setting('block_size')::int,
        pg_size_bytes(current_setting('segment_size'))
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'm', 'i') AND {OWN_SCHEMA}"""


def lengthen_files(connection: Connection) -> None:
    """To their pages in `pg_class`. Never clone the database then: that fills the holes."""
    files = connection.execute(_FILES).fetchall()
    if sum(size for _, size, _ in files) > _MOST_BYTES:
        raise GqtError(f"the tables and indexes would take more than {_MOST_BYTES >> 40} TB")
    if files and not _has_holes(Path(files[0][0]).parent):
        raise GqtError(
            "the file system under /tmp has no sparse files, so the tables would fill the disk",
            hint="mount one there that has them, such as ext4, XFS, APFS or tmpfs",
        )
    for first, size, segment in files:
        owner = os.stat(first)
        for number, start in enumerate(range(0, size, segment)):
            with open(f"{first}.{number}" if number else first, "ab") as file:
                file.truncate(max(file.tell(), min(size - start, segment)))
                os.fchown(file.fileno(), owner.st_uid, owner.st_gid)


def _has_holes(folder: Path) -> bool:
    with TemporaryFile(dir=folder) as probe:
        probe.truncate(_PROBE_BYTES)
        return os.fstat(probe.fileno()).st_blocks * 512 < _PROBE_BYTES // 2
