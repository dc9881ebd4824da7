"""The adapter's process, and one exchange of lines with it."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gqt import GqtError, Location, StatementError, Unsupported
from gqt.errors import shorten
from gqt.text import deep_nesting, parse_json
from gqt_engines.adapter.replies import check_reply
from gqt_engines.common.processes import Launcher, ending, stderr_tail

_MOST_REPLY_BYTES = 2**30
_GRACE = 2.0


class Program:
    """After any fault but a refusal it is ended, since its next line could answer anything."""

    def __init__(self, launcher: Launcher, words: Sequence[str], folder: Path) -> None:
        self._launcher, self.folder = launcher, folder
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        try:
            self._process, self._tree = launcher.start(
                words, folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
            )
        except GqtError:
            self._log.close()
            raise
        self._asked = 0
        self._closed = False
        self.hello: dict[str, Any] = {}
        threading.Thread(target=self._outlive, name="gqt-adapter", daemon=True).start()

    def _outlive(self) -> None:
        """A child of a crashed program could hold its output open, and hide the crash."""
        self._process.wait()
        self._tree.end()

    @property
    def alive(self) -> bool:
        return not self._closed and self._process.returncode is None

    def ask(self, op: str, fields: Mapping[str, object], seconds: float | None = None) -> Any:
        """The reply. Without `seconds`, only `kill` stops the wait."""
        if self._closed:
            raise GqtError("the adapter ended earlier in this case")
        late = threading.Event()

        def give_up() -> None:
            late.set()
            self.kill()

        timer = threading.Timer(seconds or 0, give_up)
        try:
            if seconds:
                timer.start()
            reply = self._exchange(op, fields)
        except GqtError as error:
            cause, hint = error.cause, error.hint
            if late.is_set():
                cause = f"the adapter did not answer `{op}` in {seconds:g} s, and was ended"
                hint = "it must flush after each reply; if it is slow, raise `reply_seconds`"
            hint += f"\n{stderr_tail(self._log)}"
            self.close()
            raise GqtError(cause, hint=hint) from None
        except BaseException:
            self.kill()
            self.close()
            raise
        finally:
            timer.cancel()
        if "unsupported" in reply:
            raise Unsupported(f"the adapter does not support {reply['unsupported']}")
        if "error" in reply:
            raise StatementError(reply["error"], line=reply.get("line", 0))
        return reply

    def _exchange(self, op: str, fields: Mapping[str, object]) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        self._asked += 1
        request = json.dumps({"id": self._asked, "op": op, **fields})
        with suppress(OSError):
            self._process.stdin.write(f"{request}\n".encode())
            self._process.stdin.flush()
        line = self._process.stdout.readline(_MOST_REPLY_BYTES)
        if not line.endswith(b"\n"):
            with suppress(subprocess.TimeoutExpired):
                how = ending(self._process.wait(_GRACE))
                raise GqtError(f"the adapter {how} before it answered `{op}`")
            raise GqtError(f"the adapter gave no whole line in answer to `{op}`")
        text = line.decode(errors="replace").strip()
        hint = f"it printed: {shorten(text)}\nonly replies go to standard output"
        try:
            with deep_nesting():
                reply = parse_json(line.decode(), Location(Path()))
        except (GqtError, UnicodeDecodeError) as error:
            cause = error.cause if isinstance(error, GqtError) else "not UTF-8"
            raise GqtError(f"the adapter's answer to `{op}` is {cause}", hint=hint) from None
        if not isinstance(reply, dict) or reply.pop("id", None) != self._asked:
            cause = f"the adapter's answer to `{op}` lacks the request's \"id\": {self._asked}"
            raise GqtError(cause, hint=hint)
        check_reply(op, reply)
        return reply

    def kill(self) -> None:
        """Any thread may call this."""
        self._tree.end()

    def close(self) -> None:
        """The end of its input asks it to exit, and it is given a moment to clean up."""
        if self._closed:
            return
        self._closed = True
        assert self._process.stdin
        assert self._process.stdout
        try:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._process.stdin.close()
                self._process.wait(_GRACE)
        finally:
            self._launcher.end(self._process, self._tree)
            self._process.stdout.close()
            self._log.close()
