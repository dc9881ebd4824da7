"""`set`, `reset` and `show`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gqt import Unsupported
from gqt.errors import suggest
from gqt_engines.graph.language.errors import parse_error
from gqt_engines.graph.language.syntax import Setting, Show

SHOW_COLUMNS = ("name", "value", "default", "source", "scope")

Settings = Mapping[str, int | str]
"""Only the settings that were set."""


@dataclass(frozen=True, slots=True)
class _Definition:
    default: int | str
    allowed: range | tuple[str, ...]
    scope: str = "request"


# Only `ann_nprobes` and `traversal_work_limit` have an effect. The others are there so that
# Omnigraph's cases, which set and show them, run unchanged.
_DEFINITIONS = {
    "engine": _Definition("v2", ("v1", "v2")),
    "rrf_plan": _Definition("auto", ("auto", "force_prefilter", "force_postfilter"), "process"),
    "merge_lineage": _Definition("on", ("off", "on", "verify")),
    "ann_nprobes": _Definition(20, range(2**63)),
    "stage_write_concurrency": _Definition(8, range(1, 65), "process"),
    "traversal_work_limit": _Definition(1_000_000, range(1, 2**63)),
}


def applied(settings: Settings, lines: Iterable[Setting]) -> Settings:
    changed = dict(settings)
    for line in lines:
        if line.name == "all" and line.value is None:
            changed.clear()
            continue
        _check(line)
        if line.value is None:
            changed.pop(line.name, None)
        else:
            changed[line.name] = line.value
    return changed


def number(settings: Settings, name: str) -> int:
    return int(settings.get(name, _DEFINITIONS[name].default))


def shown(settings: Settings, show: Show) -> list[list[str]]:
    rows = []
    for name in _DEFINITIONS if show.name == "all" else [show.name]:
        known = _definition(name, show.line)
        value = settings.get(name, known.default)
        source = "file" if name in settings else "default"
        rows.append([name, str(value), str(known.default), source, known.scope])
    return rows


def _definition(name: str, line: int) -> _Definition:
    if name == "query_memory_bytes":
        raise Unsupported(f"the setting `{name}`")
    if name not in _DEFINITIONS:
        raise parse_error(f"Q003: unknown setting `{name}`", line, suggest(name, _DEFINITIONS))
    return _DEFINITIONS[name]


def _check(setting: Setting) -> None:
    name, value = setting.name, setting.value
    known = _definition(name, setting.line)
    if isinstance(known.allowed, range):
        if value is not None and not (isinstance(value, int) and value in known.allowed):
            least, most = known.allowed[0], known.allowed[-1]
            cause = f"Q003: setting `{name}` takes an integer in {least}..={most}, got {value}"
            raise parse_error(cause, setting.line)
    elif value is not None and value not in known.allowed:
        cause = f"Q003: unknown value `{value}` for setting `{name}`"
        raise parse_error(f"{cause}; expected one of {', '.join(known.allowed)}", setting.line)
    if known.scope == "process":
        cause = f"Q003: setting `{name}` is a process setting, which a case cannot change"
        raise parse_error(cause, setting.line)
