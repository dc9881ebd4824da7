"""RFC 9535 JSONPath, imported only when a claim or a manifest uses it."""

import json
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from gqt.errors import GqtError, Location

if TYPE_CHECKING:
    from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathNode, JSONPathQuery


@cache
def _environment() -> "JSONPathEnvironment":
    from jsonpath_rfc9535 import JSONPathEnvironment

    environment = JSONPathEnvironment()
    # The default of 100 is less than the depth of real plans.
    environment.max_recursion_depth = 20_000
    return environment


@lru_cache(maxsize=1024)
def _compiled(path: str) -> "JSONPathQuery":
    return _environment().compile(path)


def compile_path(path: str, at: Location | None = None) -> "JSONPathQuery":
    from jsonpath_rfc9535 import JSONPathError

    try:
        return _compiled(path)
    except (JSONPathError, RecursionError, ValueError, OverflowError) as error:
        hint = "a path starts with `$`, as in `$.search.cost` or `$..cost`"
        raise GqtError(f"`{path}` is not a JSONPath: {error}", at, hint) from None


def find(path: str, document: Any) -> "list[JSONPathNode]":
    return compile_path(path).find(document)


def parent_path(path: str) -> str:
    """The path without its last segment."""
    return "$" + "".join(map(str, compile_path(path).segments[:-1]))


def step_text(key: str | int) -> str:
    """One key as a JSONPath spells it."""
    if isinstance(key, str) and key.isidentifier():
        return f".{key}"
    return f"[{json.dumps(key, ensure_ascii=False)}]"
