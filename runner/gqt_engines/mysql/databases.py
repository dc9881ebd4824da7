"""Databases of our own, on a server that may be someone else's.

Their maker's connection holds a lock that bears their name. A database is dropped only if its name
is one of ours and that lock is free, so a killed run's go with the next.
"""

import re
import secrets
from contextlib import suppress
from itertools import count

from gqt import EngineUnavailable, GqtError
from gqt_engines.mysql.driver import Connection, Refusal, ask, configure, quote_name

_OURS = re.compile(r"(gqt_[0-9a-f]{16})_\d+")
_ACCESS_DENIED = 1044


class OwnDatabases:
    def __init__(self, admin: Connection) -> None:
        """The connection must stay open for as long as its databases."""
        self._admin, self._prefix, self._numbers = admin, f"gqt_{secrets.token_hex(8)}", count(1)
        configure(admin, {"wait_timeout": 2_000_000, "lock_wait_timeout": 10})
        ask(admin, "SELECT GET_LOCK(%s, 0)", [self._prefix])
        self._drop_abandoned()

    def create(self, collation: str) -> str:
        name = f"{self._prefix}_{next(self._numbers)}"
        try:
            ask(self._admin, f"CREATE DATABASE {name} COLLATE {quote_name(collation)}")
        except Refusal as refusal:
            if refusal.code != _ACCESS_DENIED:
                raise GqtError(f"cannot create a database: {refusal.cause}") from None
            user, _, host = ask(self._admin, "SELECT CURRENT_USER()")[0][0].rpartition("@")
            hint = f"as an administrator, run: GRANT ALL ON `gqt\\_%`.* TO '{user}'@'{host}'"
            raise EngineUnavailable(f"{user} may not create databases", hint=hint) from None
        return name

    def drop(self, name: str) -> None:
        """Now, or else in the next run."""
        with suppress(GqtError):
            ask(self._admin, f"DROP DATABASE IF EXISTS {name}")

    def leave(self) -> None:
        with suppress(GqtError):
            ask(self._admin, "SELECT RELEASE_LOCK(%s)", [self._prefix])
            self._drop_abandoned()

    def _drop_abandoned(self) -> None:
        for (name,) in ask(self._admin, "SHOW DATABASES LIKE 'gqt%'"):
            ours = _OURS.fullmatch(name)
            if ours and ask(self._admin, "SELECT IS_FREE_LOCK(%s)", [ours[1]])[0][0]:
                self.drop(name)
