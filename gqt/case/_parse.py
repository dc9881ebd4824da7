"""From the text of a case file to a `Case`, with every mistake in it reported at once."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gqt.case._expects import add_expect
from gqt.case._model import Case, Loop, Step
from gqt.case._options import Options, parse_options
from gqt.case._sections import Section, header_entries, mistyped_openings, split
from gqt.case._seeds import Recipe, SeedLines, generated_params
from gqt.errors import ErrorList, GqtError, Location, suggest
from gqt.text import Source

MOST_CHARACTERS = 2**26
MOST_LOOP_VALUES = 10_000

_NAME = re.compile(r"\w[\w.-]*")
_FIXTURE_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)*")
_LOAD_MODES: dict[str, Any] = {mode: mode for mode in ("insert", "upsert", "replace")}
_OLD_LOAD_MODES = {"append": "insert", "merge": "upsert"}
_OMNIGRAPH_HEADERS = ("writer", "csv_slice_bytes", "overwrite_chunk_rows")
_OMNIGRAPH_SECTIONS = [
    "seam",
    "fault",
    "known_failure",
    "concurrent",
    "bench",
    "branches",
    "bind",
    "csv",
    "apply",
    "cli",
]
_OMNIGRAPH_EXPECTS = re.compile(r"(outcome|exit|stderr):")
_SECOND_OPINIONS = re.compile(r"same as (?:v1|reference)")


def parse_case(text: str, path: Path, options: Options | None = None) -> Case:
    """Raises an `ErrorList` if the text is not a valid case. Its `options` may be known already."""
    if len(text) > MOST_CHARACTERS:
        raise GqtError("a case may hold 64 MiB", Location(path), "move the rows to a fixture")
    if "\r--- " in text and "\n" not in text:
        raise GqtError("lines end in CR alone", Location(path, 1), "save the file with LF or CRLF")
    return _Parser(path, options).parse(text)


def case_options(text: str, path: Path) -> Options:
    """Only the runner section, whatever is wrong further on."""
    for section in split(text, path)[1]:
        if section.kind == "runner":
            return parse_options(section.body)
    return Options(Location(path, 1))


class _Parser:
    def __init__(self, path: Path, options: Options | None) -> None:
        self.case = Case(path, options or Options(Location(path, 1)))
        self.has_options = options is not None
        self.errors: list[GqtError] = []
        self.seen: dict[str, Location] = {}
        self.loop: Loop | None = None
        self.step: Step | None = None
        # After a section that could not be read, its params and expects are passed over.
        self.adrift = False
        self.substitutions: list[GqtError] = []

    def parse(self, text: str) -> Case:
        header, sections = split(text, self.case.path)
        self._header(header)
        for section in sections:
            mistyped = list(mistyped_openings(section.body))
            self.errors += mistyped
            try:
                self._section(section)
            except GqtError as error:
                self.errors += [] if mistyped else [error]
                self.adrift = self.adrift or section.kind not in ("params", "expect")
        self._finish()
        if self.errors:
            raise ErrorList({error.at: error for error in reversed(self.errors)}.values())
        return self.case

    def _skip(self, feature: str) -> None:
        self.case.skip = self.case.skip or f"needs Omnigraph itself, for {feature}"

    def _header(self, header: Source) -> None:
        entries = header_entries(header, self.errors)
        if pin := entries.get("traversal"):
            modes: tuple[Any, ...] = ("auto", "indexed", "csr")
            self.case.traversal = next((mode for mode in modes if mode == pin.text), None)
            if self.case.traversal is None:
                cause = f"unknown traversal `{pin.text}`"
                self.errors.append(GqtError(cause, pin.at, suggest(pin.text, modes)))
        for key in _OMNIGRAPH_HEADERS:
            if key in entries:
                self._skip(f"the `{key}` header")

    def _section(self, section: Section) -> None:
        kind = section.kind
        if kind in ("params", "expect", "reference"):
            if self.adrift:
                return
        else:
            self.step, self.adrift = None, False
        if kind in _OMNIGRAPH_SECTIONS:
            self._skip(f"`--- {kind}`")
            self.adrift = True
            return
        if kind not in _READERS:
            hint = suggest(kind, _READERS) + "\nevery line that starts with `--- ` opens a section"
            raise GqtError(f"unknown section `--- {kind}`", section.at, hint)
        self._check_substitutions(section)
        _READERS[kind](self, section)

    def _check_substitutions(self, section: Section) -> None:
        if "${" not in section.body.text and "${" not in section.argument:
            return
        rows = section.kind == "expect" and section.argument in ("ordered", "unordered")
        takes = rows or (section.kind == "params" and not section.argument)
        text = f"{section.argument}\n{section.body.text}"
        for found in re.finditer(r"\$\{(\w*\})?", text):
            if not (takes and self.loop and found[1] == self.loop.variable + "}"):
                at = section.at.down(text.count("\n", 0, found.start()))
                hint = (
                    "a loop's variable is replaced in its params and expected rows only\n"
                    "for these characters as text, pass a parameter and write `\\u0024{` in JSON"
                )
                self.substitutions.append(GqtError(f"`{found[0]}` cannot stand here", at, hint))
                return

    def _preamble(self, section: Section, *rivals: str) -> None:
        if self.case.items:
            raise GqtError(f"`--- {section.kind}` must come before the steps", section.at)
        for kind in (section.kind, *rivals):
            if kind in self.seen:
                cause = f"the case already has `--- {kind}`, in line {self.seen[kind].line}"
                raise GqtError(cause, section.at, "keep one of the two")
        self.seen[section.kind] = section.at

    def _runner(self, section: Section) -> None:
        self._preamble(section)
        section.without_argument()
        if not self.has_options:
            self.case.options = parse_options(section.body)
        if self.case.options.unsupported:
            self._skip(self.case.options.unsupported)

    def _fixture(self, section: Section) -> None:
        self._preamble(section, "schema", "seed")
        section.without_body()
        if not _FIXTURE_NAME.fullmatch(section.argument):
            hint = "name a folder under fixtures/, as in `--- fixture shop`"
            raise GqtError(f"`{section.argument}` is not a fixture's name", section.at, hint)
        self.case.fixture = Source(section.argument, section.at)

    def _schema(self, section: Section) -> None:
        self._preamble(section, "fixture")
        section.without_argument()
        self.case.schema = section.code()

    def _seed(self, section: Section) -> None:
        self._preamble(section, "fixture")
        self.case.seed_key = f"{section.argument}\n{section.body.text}"
        if section.argument:
            seed = _recipe_seed(section, section.arguments(("generate", "seed")))
            self.case.seed = Recipe(section.body, seed)
        else:
            self.case.seed = SeedLines(section.body)

    def _setup(self, section: Section) -> None:
        self._preamble(section)
        section.without_argument()
        self.case.setup = section.code()

    def _add(self, step: Step) -> None:
        self.step = step
        if self.loop:
            self.loop.steps.append(step)
        else:
            self.case.items.append(step)

    def _statement(self, section: Section) -> None:
        reads = section.kind == "query"
        if reads and section.argument.startswith("via "):
            self._skip("`--- query via`")
            self.adrift = True
            return
        given = section.arguments(("name", "branch", *(("saved", "snapshot") if reads else ())))
        self._branch(given)
        name, saved = given.get("name"), given.get("saved")
        if name and not _NAME.fullmatch(name):
            hint = "use letters, digits, `_`, `.` and `-`"
            raise GqtError(f"`{name}` cannot be a step's name", section.at, hint)
        body = section.code()
        if saved:
            section.without_body()
            body = Source("", body.at)
        elif not body.text:
            raise GqtError(f"`--- {section.kind}` has no statement", section.at, "write it below")
        self._add(Step("query" if reads else "mutate", section.at, body, name, saved))

    def _branch(self, given: dict[str, str]) -> None:
        if given.get("branch", "main") != "main" or "snapshot" in given:
            self._skip("branches and commits")

    def _load(self, section: Section) -> None:
        given = section.arguments(("generate", "seed", "mode", "branch"))
        self._branch(given)
        written = given.get("mode", "")
        mode = _LOAD_MODES.get(_OLD_LOAD_MODES.get(written, written))
        if mode is None:
            raise GqtError("`--- load` needs a `mode:`", section.at, suggest(written, _LOAD_MODES))
        recipe = Recipe(section.body, _recipe_seed(section, given))
        if not recipe.rows:
            raise GqtError("a load needs at least one row", section.at)
        self._add(Step("load", section.at, section.code(), batches=recipe, mode=mode))

    def _restart(self, section: Section) -> None:
        section.without_argument()
        section.without_body()
        self._add(Step("restart", section.at, Source("", section.at)))

    def _open_step(self, section: Section) -> Step:
        if self.step is None:
            hint = "put a `--- query` or `--- mutate` above it"
            raise GqtError(f"`--- {section.kind}` belongs to no step", section.at, hint)
        return self.step

    def _params(self, section: Section) -> None:
        step = self._open_step(section)
        if step.params is not None or step.kind not in ("query", "mutate") or step.saved:
            hint = "a statement has one `--- params`; a saved plan has its values in it"
            raise GqtError("this step takes no more params", section.at, hint)
        if section.argument:
            seed = _recipe_seed(section, section.arguments(("generate", "seed")))
            step.params = generated_params(section.body, seed)
        else:
            step.params = Source(re.sub(r"(?m)^[ \t]*#.*", "", section.body.text), section.body.at)

    def _expect(self, section: Section) -> None:
        step = self._open_step(section)
        if omnigraph := _OMNIGRAPH_EXPECTS.match(section.argument):
            self._skip(f"`expect {omnigraph[0]}`")
        elif _SECOND_OPINIONS.fullmatch(section.argument):
            section.without_body()
        else:
            add_expect(step, section, self.errors)

    def _reference(self, section: Section) -> None:
        self._open_step(section)
        section.without_body()
        if not re.fullmatch(r"skipped: +\S.*", section.argument):
            raise GqtError("expected `--- reference skipped: <reason>`", section.at)

    def _loop(self, section: Section) -> None:
        if self.loop:
            hint = f"close the loop of line {self.loop.at.line} with `--- endloop`"
            raise GqtError("loops do not nest", section.at, hint)
        variable, *words = section.argument.split() or [""]
        # The loop is opened first, so that its `--- endloop` is not a second error.
        self.loop = Loop(section.at, variable.removeprefix("$"), [])
        self.case.items.append(self.loop)
        section.without_body()
        if not re.fullmatch(r"\$[a-z][a-z0-9_]*", variable):
            raise GqtError("a loop needs a lower-case variable, such as `$n`", section.at)
        self.loop.values = _loop_values(section, words)

    def _endloop(self, section: Section) -> None:
        loop, self.loop = self.loop, None
        section.without_argument()
        section.without_body()
        if loop is None:
            raise GqtError("`--- endloop` closes no loop", section.at, "remove it")
        if not loop.steps and not self.errors and not self.case.skip:
            raise GqtError("the loop has no steps", loop.at)

    def _finish(self) -> None:
        case = self.case
        if self.loop:
            self.errors.append(
                GqtError("the loop is not closed", self.loop.at, "add `--- endloop`")
            )
        if case.skip:
            # Omnigraph's own features substitute in more places.
            return
        self.errors += self.substitutions
        if not case.items and not case.options.environments and not self.errors:
            hint = "add a `--- query`"
            self.errors.append(GqtError("the case checks nothing", Location(case.path, 1), hint))
        for step in case.steps:
            if "snapshot" in step.expects and not case.options.snapshot:
                cause = "`expect snapshot` checks nothing under `snapshot: false`"
                self.errors.append(GqtError(cause, step.expects["snapshot"].at, "remove one"))


def _recipe_seed(section: Section, given: dict[str, str]) -> int:
    seed = given.get("seed", "")
    if given.get("generate") != "v1" or not re.fullmatch("[0-9]{1,20}", seed) or int(seed) >> 64:
        hint = f"write `--- {section.kind} generate: v1 seed: 1`"
        raise GqtError("a recipe needs its version and a 64-bit seed", section.at, hint)
    return int(seed)


def _loop_values(section: Section, words: list[str]) -> list[str]:
    values: range | list[str] = words
    if section.kind == "loop":
        if len(words) != 2 or not all(re.fullmatch("0|[1-9][0-9]{0,17}", word) for word in words):
            raise GqtError("cannot read the bounds", section.at, "write `--- loop $n 0 10`")
        values = range(int(words[0]), int(words[1]))
    elif odd := [word for word in words if not re.fullmatch(r"[A-Za-z0-9_.-]+", word)]:
        hint = "values are words of letters, digits, `_`, `.` and `-`, between spaces"
        raise GqtError(f"`{odd[0]}` cannot be a loop's value", section.at, hint)
    if not 0 < len(values) <= MOST_LOOP_VALUES:
        raise GqtError(f"a loop needs from 1 to {MOST_LOOP_VALUES:,} values", section.at)
    return [str(value) for value in values]


_READERS: dict[str, Callable[[_Parser, Section], None]] = {
    "runner": _Parser._runner,
    "fixture": _Parser._fixture,
    "schema": _Parser._schema,
    "seed": _Parser._seed,
    "setup": _Parser._setup,
    "query": _Parser._statement,
    "mutate": _Parser._statement,
    "load": _Parser._load,
    "restart": _Parser._restart,
    "params": _Parser._params,
    "expect": _Parser._expect,
    "reference": _Parser._reference,
    "loop": _Parser._loop,
    "foreach": _Parser._loop,
    "endloop": _Parser._endloop,
}
