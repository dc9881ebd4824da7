"""What a command reads: the manifest's `input`, filled in."""

import json
import re
from collections.abc import Sequence

from gqt.corpus._manifest import ManifestObject
from gqt.errors import GqtError

_PLACEHOLDER = re.compile(r"\{(query|id)\}")

Query = dict[str, str]
"""A value for each placeholder."""


def check_input(top: ManifestObject) -> None:
    if "input" not in top.fields:
        return
    template = top.fields["input"]
    if not _holds_query(template):
        cause = "`input` has no {query} in any value, so every query would be planned alike"
        raise GqtError(cause, top.place("input"))
    if any("{query}" in word for word in top.fields["command"]):
        hint = "the command reads `input` from the file {input}, or else from standard input"
        raise GqtError("{query} stands in both `command` and `input`", top.place("command"), hint)
    if top.fields.get("workloads") and not isinstance(template, str) and _outside_lists(template):
        hint = "a list element that holds {query} repeats for each query of a workload"
        raise GqtError("workloads need every {query} inside a list", top.place("input"), hint)


def command_input(top: ManifestObject, name: str, queries: Sequence[Query]) -> str:
    """Plain text has a line for each query, and JSON a list element."""
    template = top.fields.get("input", "{query}")
    if isinstance(template, str):
        return "\n".join(_filled_text(template, query) for query in queries)
    return json.dumps(_filled(template, queries[0] | {"id": name}, queries), ensure_ascii=False)


def _filled_text(template: str, values: Query) -> str:
    return _PLACEHOLDER.sub(lambda found: values[found[1]], template)


def _filled(template: object, values: Query, queries: Sequence[Query]) -> object:
    if isinstance(template, str):
        return _filled_text(template, values)
    if isinstance(template, dict):
        return {key: _filled(value, values, queries) for key, value in template.items()}
    if not isinstance(template, list):
        return template
    elements = []
    for element in template:
        if queries and _outside_lists(element):
            elements += [_filled(element, query, []) for query in queries]
        else:
            elements.append(_filled(element, values, queries))
    return elements


def _holds_query(template: object) -> bool:
    if isinstance(template, (dict, list)):
        return any(map(_holds_query, template.values() if isinstance(template, dict) else template))
    return isinstance(template, str) and "{query}" in template


def _outside_lists(template: object) -> bool:
    """Whether it holds {query}, with no list in between."""
    if isinstance(template, dict):
        return any(map(_outside_lists, template.values()))
    return isinstance(template, str) and "{query}" in template
