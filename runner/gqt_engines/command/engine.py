"""One process for each statement, within limits on time and memory."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from gqt import Fixture, GqtError, Location, Plan, Result, Statement, Workspace
from gqt.engine import Capabilities, Stopping, Timing, check_settings
from gqt.errors import nearest, shorten, suggest
from gqt.text import deep_nesting, parse_json
from gqt_engines.common.processes import Launcher, Tree, command_words, ending, stderr_tail

_PLACEHOLDERS = ("input", "output", "query", "python")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_LIMITS = {"seconds": 600, "memory_mb": 8192}
_POLL = 0.05


class CommandEngine:
    capabilities = Capabilities(Stopping)

    language = "text"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        check_settings(settings, {"command": list, "limits": dict})
        self._words = command_words(settings)
        for name in _PLACEHOLDER.findall(" ".join(self._words)):
            if name not in _PLACEHOLDERS and (close := nearest(name, _PLACEHOLDERS, 0.8)):
                raise GqtError(f"unknown placeholder {{{name}}}", hint=f"did you mean {{{close}}}?")
        self._limits = _LIMITS | settings.get("limits", {})
        for name, value in self._limits.items():
            if name not in _LIMITS:
                raise GqtError(f"unknown limit `{name}`", hint=suggest(name, _LIMITS))
            if type(value) not in (int, float) or value <= 0:
                raise GqtError(f"the limit `{name}` must be a number above 0")
        self._launcher = Launcher()

    def version(self) -> str:
        """There is no common way to ask a program for its version."""
        return ""

    def open(self, fixture: Fixture, workspace: Workspace) -> "CommandSession":
        if fixture.schema or fixture.files or fixture.seeds or fixture.setup or fixture.migrate:
            raise GqtError("a command takes no fixture", hint="the `adapter` engine does")
        return CommandSession(self._launcher, self._words, workspace.home, **self._limits)

    def stop(self) -> None:
        self._launcher.close()


@dataclass(frozen=True, slots=True)
class CommandSession:
    launcher: Launcher
    words: list[str]
    home: Path
    seconds: float
    memory_mb: float
    limits_time: bool = True
    capabilities = Capabilities(Timing)

    def run(self, statement: Statement) -> Result:
        if statement.writes or statement.params:
            raise GqtError("a command takes no writes and no parameters")
        # Files, where pipes would block on a large input, or stay open in a child's child.
        with tempfile.TemporaryDirectory(prefix="gqt-", ignore_cleanup_errors=True) as name:
            folder = Path(name).resolve()
            with (folder / "stderr").open("w+b") as log:
                try:
                    text = self._output(statement.text, folder, log)
                    return Result(Plan(_document(text), native=text, opaque=True))
                except _Fault as fault:
                    hint = f"{fault.hint}\n{stderr_tail(log)}"
                    raise GqtError(f"the command {fault.cause}", hint=hint) from None

    def _uses(self, placeholder: str) -> bool:
        return any(f"{{{placeholder}}}" in word for word in self.words)

    def _output(self, query: str, folder: Path, log: IO[bytes]) -> str:
        files = {"input": folder / "input.json", "output": folder / "output.json"}
        files["input"].write_bytes(f"{query}\n".encode(errors="backslashreplace"))
        values = {"query": query, "python": sys.executable, **{k: str(f) for k, f in files.items()}}
        words = [_PLACEHOLDER.sub(lambda m: values.get(m[1], m[0]), word) for word in self.words]
        with (
            open(os.devnull if self._uses("input") else files["input"], "rb") as stdin,
            open(os.devnull if self._uses("output") else files["output"], "wb") as stdout,
        ):
            process, tree = self.launcher.start(
                words, self.home, stdin=stdin, stdout=stdout, stderr=log
            )
            try:
                self._wait(process, tree, [files["output"], folder / "stderr"])
            finally:
                self.launcher.end(process, tree)
        if process.returncode:
            raise _Fault(ending(process.returncode))
        text = self._read(files["output"])
        # A planner that echoes its arguments would give a new document on every run.
        for placeholder, file in files.items():
            text = text.replace(json.dumps(str(file))[1:-1], f"{{{placeholder}}}")
        return text

    def _wait(self, process: "subprocess.Popen[bytes]", tree: Tree, outputs: list[Path]) -> None:
        deadline, most = time.monotonic() + self.seconds, self.memory_mb * 2**20
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL)
                return
            if time.monotonic() > deadline:
                hint = "if it needs longer, raise `seconds` under `limits`"
                raise _Fault(f"timed out after {self.seconds:g} s, and was ended", hint=hint)
            printed = sum(file.stat().st_size for file in outputs if file.exists())
            if printed > most or tree.exceeds(most):
                what = "printed" if printed > most else "used"
                cause = f"{what} more than its memory limit of {self.memory_mb:g} MB, and was ended"
                raise _Fault(cause, hint="if it needs more, raise `memory_mb` under `limits`")

    def _read(self, file: Path) -> str:
        try:
            text = file.read_bytes().decode("utf-8-sig") if file.is_file() else ""
        except UnicodeDecodeError as error:
            raise _Fault(f"gave output that is not UTF-8, at byte {error.start}") from None
        if not text.strip():
            where = "the file {output}" if self._uses("output") else "standard output"
            raise _Fault(f"gave no output in {where}, though it exited with status 0")
        return text

    def close(self) -> None:
        pass


class _Fault(GqtError):
    """What the command did, to be told with its standard error."""


def _document(text: str) -> Any:
    try:
        with deep_nesting():
            return parse_json(text, Location(Path(), 1), "gave output that is not valid JSON")
    except GqtError as error:
        line = error.at.line if error.at else 1
        shown = shorten(text.split("\n")[line - 1].strip()) or "(the output ends here)"
        hint = f"line {line} of the output: {shown}" if "(column" in error.cause else ""
        raise _Fault(error.cause, hint=hint) from None
