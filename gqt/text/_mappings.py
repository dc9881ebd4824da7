"""Checking the keys of a mapping that a user wrote, and the types of its values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from gqt.errors import GqtError, Location, suggest


@dataclass(frozen=True, slots=True)
class Wording:
    """What a format calls its keys and types, since messages speak the user's format."""

    type_names: Mapping[type, str] = field(default_factory=dict)
    noun: str = "key"
    mismatch: str = "`{key}` must be {wanted}"
    no_keys: str = ""


SETTING_WORDING = Wording(
    noun="setting",
    mismatch="the setting `{key}` takes {wanted} values, not {value!r}",
    no_keys="this engine has no settings",
)


def check_mapping(
    values: Mapping[str, object],
    known: Mapping[str, type],
    wording: Wording,
    place: Callable[[str], Location | None] = lambda _: None,
) -> None:
    """Refuse a key that is not in `known`, or a value of another type. `list[str]` is a type."""
    for key, value in values.items():
        if key not in known:
            hint = suggest(key, known) or wording.no_keys
            raise GqtError(f"unknown {wording.noun} `{key}`", place(key), hint)
        if not _fits(value, known[key]):
            wanted = wording.type_names.get(known[key], known[key].__name__)
            raise GqtError(wording.mismatch.format(key=key, wanted=wanted, value=value), place(key))


def _fits(value: object, wanted: type) -> bool:
    if wanted == list[str]:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return isinstance(value, wanted) and not (isinstance(value, bool) and wanted is int)
