"""Starting engines, and keeping one instance for each set of settings."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache

from gqt import Engine, EngineUnavailable
from gqt.engine import Stopping
from gqt.installation import install_hint, offers
from gqt_runner.execution.capabilities import CheckedCapabilities
from gqt_runner.progress import Stage
from gqt_runner.project import engine_entry_point


@dataclass(frozen=True, slots=True)
class LoadedEngine:
    name: str
    engine: Engine
    can: CheckedCapabilities
    version: str = ""
    """Empty until it is started."""
    identity: str = ""
    """All that a fixture built by this engine depends on, besides its content."""


def load_engine(name: str, settings: Mapping[str, object]) -> LoadedEngine:
    """A new instance, not started."""
    try:
        engine: Engine = engine_entry_point(name).load()(settings)
    except ImportError as error:
        cause = f"the {name} engine cannot be imported: {error}"
        hint = f"install the package that provides `{error.name}`"
        raise EngineUnavailable(cause, hint=install_hint(name) if offers(name) else hint) from None
    return LoadedEngine(name, engine, CheckedCapabilities(engine, name))


class Engines:
    def __init__(self) -> None:
        self._started: dict[str, LoadedEngine | EngineUnavailable] = {}

    def start(self, name: str, settings: Mapping[str, object]) -> LoadedEngine:
        key = name + json.dumps(settings, sort_keys=True, default=str)
        if key not in self._started:
            try:
                with Stage("starting", name):
                    loaded = load_engine(name, settings)
                    version = loaded.engine.version()
                code = _code_stamp(type(loaded.engine).__module__)
                identity = "\n".join([key, version, code])
                self._started[key] = replace(loaded, version=version, identity=identity)
            except EngineUnavailable as error:
                self._started[key] = error
        started = self._started[key]
        if isinstance(started, EngineUnavailable):
            raise EngineUnavailable(started.cause, None, started.hint)
        return started

    def stop(self) -> None:
        """Stop every engine, even if one of them raises."""
        with ExitStack() as stops:
            while self._started:
                _, started = self._started.popitem()
                if isinstance(started, LoadedEngine) and (stopping := started.can.get(Stopping)):
                    stops.callback(stopping.stop)


@cache
def _code_stamp(module: str) -> str:
    """Changes when the engine's code is edited, which its version does not.

    Without it, a cached fixture would keep an index that the edited engine fails to build.
    """
    package = sys.modules[module.partition(".")[0]]
    paths = [
        os.path.join(folder, name)
        for top in getattr(package, "__path__", ())
        for folder, _, names in os.walk(top)
        for name in names
        if not name.endswith(".pyc")
    ] or list(filter(None, [getattr(package, "__file__", None)]))
    stamps = sorted((stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, paths))
    return hashlib.sha256(repr(stamps).encode()).hexdigest()
