"""What a run may do with snapshots."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING

from gqt import GqtError

if TYPE_CHECKING:
    from gqt.changes import Change


class Update(Enum):
    OFF = "0"
    ALL = "1"
    SAFE = "safe"
    NEW = "new"

    @classmethod
    def from_environment(cls) -> "Update":
        value = os.environ.get("UPDATE_SNAPSHOTS", "")
        try:
            return cls(value or "0")
        except ValueError:
            hint = (
                "set it to 1 to write what differs, `safe` to write what is no worse, "
                "`new` to write what is missing, or 0"
            )
            raise GqtError(f"UPDATE_SNAPSHOTS is `{value}`", hint=hint) from None

    def takes(self, changes: "Sequence[Change]", *, missing: bool) -> bool:
        """Whether a snapshot with these changes, or one that is `missing`, is to be written."""
        if self is Update.SAFE:
            return all(change.direction.is_safe for change in changes)
        if self is Update.NEW:
            return missing or all(change.kind == "new" for change in changes)
        return self is Update.ALL


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


@dataclass(frozen=True, slots=True)
class Policy:
    """What the command line and the environment ask of every case."""

    update: Update = Update.OFF
    snapshots: bool = True
    skip_missing: bool = False
