"""What a run may do with snapshots."""

import os
from dataclasses import dataclass
from enum import Enum

from gqt import GqtError


class Update(Enum):
    OFF = "0"
    ALL = "1"
    NEW = "new"

    @classmethod
    def from_environment(cls) -> "Update":
        value = os.environ.get("UPDATE_SNAPSHOTS", "")
        try:
            return cls(value or "0")
        except ValueError:
            hint = "set it to 1 to write what differs, `new` to write what is missing, or 0"
            raise GqtError(f"UPDATE_SNAPSHOTS is `{value}`", hint=hint) from None


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


@dataclass(frozen=True, slots=True)
class Policy:
    """What the command line and the environment ask of every case."""

    update: Update = Update.OFF
    snapshots: bool = True
    skip_missing: bool = False
