"""The `--- runner` section."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gqt.case import _yaml
from gqt.errors import GqtError, Location
from gqt.text import Source

MOST_TIMEOUT_MS = 86_400_000

_KEYS = [
    "engine",
    "engines",
    "settings",
    "timeout_ms",
    "snapshot",
    "estimates",
    "work",
    "indexes",
    "xfail",
    "environments",
    "expect_refusal",
]
_DIRECT = "omnigraph-engine"
_TARGETS = (_DIRECT, "omnigraph-engine-dst", "omnigraph-server", "omnigraph-server-dst")
_STORAGES = ("local-filesystem", "in-memory-object-store", "s3-compatible", "azure-blob-storage")


@dataclass(frozen=True, slots=True)
class Options:
    at: Location
    engines: tuple[str, ...] = ()
    """Empty where the case leaves it to the project's default."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    timeout_ms: int | None = None
    snapshot: bool = True
    estimates: bool | None = None
    work: bool | None = None
    """None where the case leaves it to the project."""
    indexes: bool | None = None
    xfail: str | None = None
    environments: bool = False
    """Whether it lists Omnigraph environments, and so follows Omnigraph's rule on indexes."""
    unsupported: str | None = None
    places: Mapping[str, Location] = field(default_factory=dict)

    def place(self, key: str) -> Location:
        return self.places.get(key, self.at)

    def settings_for(self, engine: str) -> dict[str, Any]:
        """The shared settings, and those nested under this engine's name."""
        # Only a mapping is nested: the `command` engine has a setting of its own name.
        names = (engine, *self.engines)
        nested = {k: v for k, v in self.settings.items() if k in names and isinstance(v, dict)}
        shared = {k: v for k, v in self.settings.items() if k not in nested}
        return shared | nested.get(engine, {})


def parse_options(source: Source) -> Options:
    fields = _yaml.load(source)
    fields.only(_KEYS)
    engines = _engines(fields)
    unsupported = "`expect_refusal`" if "expect_refusal" in fields else None
    if "environments" in fields:
        targets = [_target(entry) for entry in fields.mappings("environments", 16)]
        if not targets:
            raise GqtError("`environments` is empty", fields.place("environments"), "remove it")
        if _DIRECT not in targets:
            unsupported = f"the environment `{targets[0]}`"
        engines = engines or ("graph",)
    xfail = fields.take("xfail", str, None)
    if xfail is not None and not xfail.strip():
        raise GqtError("`xfail` needs a reason", fields.place("xfail"))
    settings = fields.take("settings", dict, {})
    return Options(
        at=source.at,
        engines=engines,
        settings=settings,
        timeout_ms=fields.number("timeout_ms", 1, MOST_TIMEOUT_MS, None),
        snapshot=fields.take("snapshot", bool, True),
        estimates=fields.take("estimates", bool, None),
        work=fields.take("work", bool, None),
        indexes=fields.take("indexes", bool, None),
        xfail=xfail,
        environments="environments" in fields,
        unsupported=unsupported,
        places={"engine": fields.place("engines"), **fields.places},
    )


def _engines(fields: _yaml.YamlMapping) -> tuple[str, ...]:
    if "engine" in fields and "engines" in fields:
        raise GqtError("give `engine` or `engines`, not both", fields.place("engines"))
    if "engines" not in fields:
        key, names = "engine", [fields.take("engine", str)] if "engine" in fields else []
    elif not (names := fields.take(key := "engines", list)):
        raise GqtError("`engines` is empty", fields.place(key), "name at least one")
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name):
            hint = "write `engine: sqlite`, or `engines: [sqlite, duckdb]`"
            raise GqtError(f"`{name}` is not an engine's name", fields.place(key), hint)
        if names.count(name) > 1:
            raise GqtError(f"`{name}` is listed twice", fields.place(key))
    return tuple(names)


def _target(environment: _yaml.YamlMapping) -> str:
    environment.only(("target", "storage", "seeds"))
    environment.choice("storage", _STORAGES, None)
    return str(environment.choice("target", _TARGETS, "with no target"))
