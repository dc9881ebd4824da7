"""The text of `corpus.json`, checked as far as it can be without looking at other files."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gqt.case import Options
from gqt.claims import Claim, parse_claim
from gqt.errors import ErrorList, GqtError, Location
from gqt.text import JsonLocations, Source, file_name_key, parse_json, validate

_FOR_COMMANDS = ("input", "limits", "search_time", "strip", "keep", "sections", "graphs")
_FOR_DATABASES = ("fixture", "settings", "timeout_ms", "estimates", "work", "indexes", "engines")
_ID = re.compile(r"\w[\w.-]*")
_DEVICES = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?")
_MOST_ID_BYTES = 150


@dataclass(frozen=True, slots=True)
class ManifestObject:
    """An object of the manifest, which can say in which line each of its values is."""

    fields: dict[str, Any]
    places: JsonLocations
    path: tuple[str | int, ...] = ()

    def place(self, *keys: str | int) -> Location:
        return self.places.of((*self.path, *keys))

    def text(self) -> str:
        return json.dumps(self.fields, ensure_ascii=False)

    def part(self, key: str) -> "ManifestObject":
        return ManifestObject(self.fields.get(key, {}), self.places, (*self.path, key))

    def parts(self, key: str) -> list["ManifestObject"]:
        listed = enumerate(self.fields.get(key, ()))
        return [
            ManifestObject(one, self.places, (*self.path, key, number)) for number, one in listed
        ]

    def strings(self, key: str) -> list[Source]:
        """The value of a key that takes one string or a list of them."""
        value = self.fields.get(key, [])
        if isinstance(value, str):
            return [Source(value, self.place(key))]
        return [Source(text, self.place(key, number)) for number, text in enumerate(value)]

    def claim_lines(self) -> Iterator[tuple[Source, str | None]]:
        """Each claim, with the one engine that it is for, if any."""
        if isinstance(self.fields.get("claims"), dict):
            by_engine = self.part("claims")
            for engine in by_engine.fields:
                yield from ((line, engine) for line in by_engine.strings(engine))
        else:
            yield from ((line, None) for line in self.strings("claims"))

    def claims(self) -> list[Claim]:
        claims, errors = [], []
        for line, engine in self.claim_lines():
            try:
                claims.append(parse_claim(Source(line.text.strip(), line.at), engine))
            except GqtError as error:
                errors.append(error)
        if errors:
            raise ErrorList(errors)
        return claims


@dataclass(frozen=True, slots=True)
class Manifest:
    top: ManifestObject
    options: Options

    @property
    def has_command(self) -> bool:
        return "command" in self.top.fields

    def options_of(self, entry: ManifestObject | None) -> Options:
        """The corpus's options, with what a query or workload says for itself."""
        own = {key: entry.place(key) for key in entry.fields} if entry else {}
        if entry is None or not own.keys() & {"engines", "xfail"}:
            return self.options
        if "engines" in own:
            own["engine"] = own["engines"]
        engines = tuple(entry.fields.get("engines", self.options.engines))
        # Settings nested under an engine that is left out must not pass for shared ones.
        unwanted = set(self.options.engines) - set(engines)
        return replace(
            self.options,
            engines=engines,
            settings={k: v for k, v in self.options.settings.items() if k not in unwanted},
            xfail=entry.fields.get("xfail"),
            places={**self.options.places, **own},
        )


def parse_manifest(text: str, path: Path) -> Manifest:
    source = Source(text, Location(path, 1))
    fields = parse_json(text, source.at)
    validate(fields, "corpus/corpus.schema.json", "corpus", source)
    top = ManifestObject(fields, JsonLocations(source))
    if errors := list(_misplaced_keys(top)):
        raise ErrorList(errors)
    return Manifest(top, _options(top))


def _misplaced_keys(top: ManifestObject) -> Iterator[GqtError]:
    """Keys that would have no effect where they stand."""
    fields = top.fields
    if "engine" in fields and "engines" in fields:
        yield GqtError("give `engine` or `engines`, not both", top.place("engines"))
    if "command" not in fields:
        hint = 'name the planner, as in "command": ["./planner", "{input}"]'
        for key in fields.keys() & _FOR_COMMANDS:
            yield GqtError(f"`{key}` is for a corpus with a `command`", top.place(key), hint)
        return
    if fields.get("engine", "command") != "command":
        cause = f"a corpus with a `command` cannot run on `{fields['engine']}`"
        yield GqtError(cause, top.place("engine"), "remove one of the two")
    hint = "what the command reads goes under `input`, and its time limit under `limits`"
    for part in (top, *top.parts("queries"), *top.parts("workloads")):
        for key in part.fields.keys() & {*_FOR_DATABASES, "params"}:
            yield GqtError(f"a corpus with a `command` takes no `{key}`", part.place(key), hint)


def _options(top: ManifestObject) -> Options:
    fields = top.fields
    places = {key: top.place(key) for key in fields}
    options = Options(
        at=top.place(),
        engines=(fields["engine"],) if "engine" in fields else tuple(fields.get("engines", ())),
        settings=fields.get("settings", {}),
        timeout_ms=fields.get("timeout_ms"),
        snapshot=fields.get("snapshot", True),
        estimates=fields.get("estimates"),
        work=fields.get("work"),
        indexes=fields.get("indexes"),
        places={"engine": places.get("engines", top.place()), **places},
    )
    if "command" not in fields:
        return options
    return replace(
        options,
        engines=("command",),
        settings={key: fields[key] for key in ("command", "limits") if key in fields},
        places={**options.places, "settings": places["command"]},
    )


def check_id(name: str, at: Location) -> None:
    """An id is part of its snapshot's file name."""
    if not _ID.fullmatch(unicodedata.normalize("NFC", name)):
        hint = "use letters, digits and `_`, and after the first character `.` and `-`"
        raise GqtError(f"`{name}` cannot be an id", at, hint)
    if _DEVICES.fullmatch(file_name_key(name)):
        raise GqtError(f"Windows allows no file to be named `{name}`", at, "choose another id")
    if len(name.encode()) > _MOST_ID_BYTES:
        raise GqtError(f"an id may have {_MOST_ID_BYTES} bytes", at, "choose a shorter one")
