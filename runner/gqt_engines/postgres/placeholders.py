"""How PostgreSQL's drivers mark a bound value."""

import re

PLACEHOLDER = re.compile(r"(?<!%)%(?:\([^)]+\))?[sbt]|\$\d+")
