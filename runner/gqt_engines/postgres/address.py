"""Where a server is. The password in here must reach no message."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.string import TextLoader

from gqt import EngineUnavailable
from gqt_engines.postgres.driver import Connection

# Types whose Python objects are no cell values.
_AS_TEXT = ("uuid", "interval", "inet", "cidr")
_CHECK_THE_URL = "check GQT_POSTGRES_URL, or unset it to use a throwaway cluster"
_LOGIN = (
    "host",
    "hostaddr",
    "port",
    "user",
    "passfile",
    "sslmode",
    "sslcert",
    "sslkey",
    "sslrootcert",
)


class Address:
    def __init__(self, parameters: Mapping[str, str], remedy: str = _CHECK_THE_URL) -> None:
        """`remedy` says what to do if the server cannot be reached."""
        self._parameters, self._remedy = parameters, remedy

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Address) and self._parameters == other._parameters

    def __hash__(self) -> int:
        return hash(frozenset(self._parameters.items()))

    @classmethod
    def beside(cls, connection: Any) -> "Address":
        """The server and the user of an application's connection, without its database."""
        own = getattr(connection, "driver_connection", connection)
        if hasattr(own, "info"):
            info = own.info
            given = (
                info.dsn_parameters if hasattr(info, "dsn_parameters") else info.get_parameters()
            )
            login = {name: given.get(name) for name in _LOGIN} | {"password": info.password}
        else:
            # asyncpg has no public word on this. A socket's address is the path of its file.
            place = own._addr.rsplit("/.s.PGSQL.", 1) if isinstance(own._addr, str) else own._addr
            login = {"host": place[0], "port": place[1]}
            login |= {"user": own._params.user, "password": own._params.password}
        remedy = "the planning copy is made by the tests' user, through the database `postgres`"
        return cls({name: str(value) for name, value in login.items() if value}, remedy)

    @classmethod
    def of_production(cls, url: str) -> "Address":
        """libpq's variables fill in what the URL leaves out, which may be all of it."""
        given = cls.parse(url, "this")._parameters if url else {}
        remedy = "check the URL, or PGHOST, PGUSER, PGPASSWORD and PGDATABASE"
        return cls({"application_name": "gqt statistics pull", **given}, remedy)

    @classmethod
    def parse(cls, url: str, named: str = "GQT_POSTGRES_URL") -> "Address":
        """From a URL, which may name a SQLAlchemy driver, or from libpq's `key=value` form."""
        try:
            parsed = conninfo_to_dict(re.sub(r"^(postgres(?:ql)?)\+\w+:", r"\1:", url.strip()))
        except psycopg.Error:
            parsed = {}
        parameters = {name: str(value) for name, value in parsed.items()}
        # An unescaped @ or / spills the password into other parts, which libpq's errors quote.
        spilled = "@" in parameters.get("host", "") + parameters.get("dbname", "")
        if not parameters or spilled or re.search(r"[^\d,]", parameters.get("port", "")):
            raise EngineUnavailable(
                f"{named} is not a PostgreSQL URL",
                hint="write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                "with any @, / or % in the password as %40, %2F or %25",
            )
        return cls(parameters)

    def connect(self, database: str | None = None) -> Connection:
        parameters = {"connect_timeout": "10", **self._parameters, "client_encoding": "UTF8"}
        try:
            connection = psycopg.connect(
                make_conninfo(make_conninfo(**parameters), dbname=database),
                autocommit=True,
                prepare_threshold=None,
                cursor_factory=psycopg.RawCursor,
            )
        except psycopg.Error as error:
            cause = self.hidden(str(error).split("\n")[0])
        else:
            for name in _AS_TEXT:
                connection.adapters.register_loader(name, TextLoader)
            return connection
        # Raised out here, so that psycopg's frames, which hold the password, are not chained.
        raise EngineUnavailable(f"cannot reach PostgreSQL: {cause}", hint=self._remedy)

    def url(self, database: str) -> str:
        """A URL that both libpq and SQLAlchemy read."""
        rest = {name: value for name, value in self._parameters.items() if value}
        rest.pop("dbname", None)
        login = quote(rest.pop("user", ""), safe="")
        if "password" in rest:
            login += ":" + quote(rest.pop("password"), safe="")
        place = ""
        if re.fullmatch(r"[\w.-]+", rest.get("host", "")):
            place = rest.pop("host") + (f":{rest.pop('port')}" if "port" in rest else "")
        query = urlencode(rest, safe="/", quote_via=quote)
        return f"postgresql://{login and login + '@'}{place}/{database}{query and '?' + query}"

    def hidden(self, text: str) -> str:
        """The text without the passwords."""
        for name in ("password", "sslpassword"):
            if secret := self._parameters.get(name):
                text = text.replace(quote(secret, safe=""), "***").replace(secret, "***")
        return text
