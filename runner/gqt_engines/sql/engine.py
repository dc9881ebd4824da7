"""What is alike in the engines of databases that applications connect to."""

import re
from typing import ClassVar

from gqt.engine import Outline
from gqt_engines.sql.outline import outline


class SqlEngine:
    language = "sql"
    placeholder: ClassVar[re.Pattern[str]]
    """A parameter, as the driver spells it."""

    def index_statement(self, name: str, table: str, column: str) -> str:
        return f"CREATE INDEX {name} ON {table} ({column})"

    def outline(self, text: str) -> Outline:
        return outline(text, self.placeholder)
