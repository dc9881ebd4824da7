"""Where a server is. The password in here must reach no message."""

from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import pymysql
from pymysql.constants import CLIENT

from gqt import EngineUnavailable
from gqt_engines.mysql.driver import Connection
from gqt_engines.mysql.flavours import Flavour

_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key")


@dataclass(frozen=True)
class Address:
    flavour: Flavour
    options: dict[str, str]
    user: str = "root"
    password: str = field(default="", repr=False)
    host: str = "localhost"
    port: int = 3306

    @classmethod
    def parse(cls, flavour: Flavour, url: str) -> "Address":
        """The URL may name a SQLAlchemy driver. Its database is never used."""
        try:
            parts = urlsplit(url.strip())
            port, options = parts.port or 3306, dict(parse_qsl(parts.query))
        except ValueError:
            parts = urlsplit("")
        # An unescaped /, ? or # spills the password into other parts, which errors quote.
        spilled = "@" in parts.path + parts.query + parts.fragment
        if parts.scheme.partition("+")[0] not in ("mysql", "mariadb") or spilled:
            raise EngineUnavailable(
                f"{flavour.url_variable} is not a {flavour.title} URL",
                hint=f"write {flavour.name}://USER:PASSWORD@HOST:PORT, "
                "with any @, /, ?, # or % in the password as %40, %2F, %3F, %23 or %25",
            )
        options.pop("charset", None)
        if not options.keys() <= set(_OPTIONS):
            cause = f"{flavour.url_variable} has an option that is not known"
            raise EngineUnavailable(cause, hint=f"those that are: {', '.join(_OPTIONS)}")
        login = unquote(parts.username or "root"), unquote(parts.password or "")
        return cls(flavour, options, *login, parts.hostname or "localhost", port)

    def connect(self, database: str | None = None) -> Connection:
        try:
            return pymysql.connect(  # type: ignore[call-overload]
                host=self.host,
                port=self.port,
                user=self.user,
                password=self.password.encode(),
                database=database,
                charset="utf8mb4",
                autocommit=True,
                # A write then counts the rows that it found, as on other engines.
                client_flag=CLIENT.FOUND_ROWS,
                # Preparing for TLS takes longer than all else, and a socket has no use for it.
                ssl_disabled="unix_socket" in self.options or None,
                **self.options,
            )
        except (pymysql.Error, OSError, RuntimeError) as error:
            cause = self.hidden(str(error.args[-1]))
        # Raised out here, so that PyMySQL's frames, which hold the password, are not chained.
        hint = f"check {self.flavour.url_variable}, or unset it to use a throwaway server"
        raise EngineUnavailable(f"cannot reach {self.flavour.title}: {cause}", hint=hint)

    def url(self, database: str) -> str:
        """As SQLAlchemy reads it."""
        login = quote(self.user, safe="") + (self.password and ":" + quote(self.password, safe=""))
        host = f"[{self.host}]" if ":" in self.host else self.host
        query = urlencode(self.options, safe="/", quote_via=quote)
        return f"mysql+pymysql://{login}@{host}:{self.port}/{database}{query and '?' + query}"

    def hidden(self, text: str) -> str:
        """The text without the password."""
        if not self.password:
            return text
        return text.replace(quote(self.password, safe=""), "***").replace(self.password, "***")
