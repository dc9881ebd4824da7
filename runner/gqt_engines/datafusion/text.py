"""Reading the line that DataFusion prints for each physical operator.

Neither strings nor names are quoted there: `room@1 = Hall, 7 AND sum(a.x)@2 > 0`. The logical plan
tells which strings and names to expect, and once they are quoted the line can be cut like SQL.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

from gqt.plan import Pruning
from gqt.sql import tokens

if TYPE_CHECKING:
    from datafusion import ExecutionPlan

Logical = TypedDict(
    "Logical",
    {
        "Node Type": str,
        "Plans": list["Logical"],
        "Output": list[str],
        "Relation Name": str,
        "Alias": str,
        "Full Filters": str,
        "Partial Filters": str,
        "Join Keys": str,
        "Aggregates": str,
        "Fetch": int,
        "binding": str | None,
    },
    total=False,
)
"""A node of the logical plan as pgjson. `binding` is our own note."""

_STRING = r'(?:Large)?Utf8(?:View)?\("(?P<string>.*?)"\)(?=$|[\s,)\]"@:])'
_TYPED = re.compile(
    _STRING + r'|Date32\("(?P<date>[^"]*)"\)'
    r"|\b(?:U?Int|Float|Decimal|Boolean|Timestamp[A-Z])\w*\((?P<value>[^(),]+)(?:,[^()]*)?\)",
    re.DOTALL,
)
_BEFORE_OPERAND = "|".join(
    f"(?<={before})"
    for before in (r"[(\[=]", r"[=<>,|~*] ", "(?:LIKE|THEN|ELSE|WHEN|FROM) ", "AND ", "OR ")
)
_AFTER_OPERAND = r"\Z|[,)\]]| (?:[=<>!|~]|(?:AND|OR|IN|IS|NOT|I?LIKE|THEN|WHEN|ELSE|END|as) ?)"
_FILES = re.compile(
    r"file_groups=\{(\d+) groups?: \[\[(.*?)(?::\d+\.\.\d+)?(?:(?:, |\], ).*?)?\]{1,2}\}, ",
    re.DOTALL,
)
_PARTITION = re.compile(rb"(?:/[^/\0-\x1f]+=[^/\0-\x1f]+)+(?=/\d+\.parquet)")


@dataclass(slots=True)
class Operator:
    name: str
    fields: dict[str, str]
    """Its `key=value` parts, with names and strings quoted. A part with no key is under ""."""
    inputs: list["Operator"]
    table: str | None = None
    binding: str | None = None
    partition_filters: list[str] | None = None
    """What a scan tests on folder names, which only the logical plan says. None if not known."""
    partitioned_by: Sequence[str] = ()
    pruning: Pruning | None = None
    swapped: bool | None = None
    """Whether a join's sides are the other way round from the logical plan's, if that is known."""


@dataclass(frozen=True, slots=True)
class ScannedTable:
    name: str
    partitioned_by: Sequence[str] = ()
    pruning: Pruning | None = None


class Reader:
    def __init__(
        self, logical: Logical, logical_text: str, native: str, written: Iterable[str]
    ) -> None:
        """`logical` is the plan as pgjson, and `written` the strings in the query."""
        typed = list(_TYPED.finditer(logical_text))
        strings = {found["string"] for found in typed if found["string"] is not None}
        strings |= {string for string in written if f'("{string}")' in logical_text}
        # Where 7 and '7' both occur, the physical plan cannot tell them apart.
        strings -= {found["value"] for found in typed}
        names = {name for node in logical_nodes(logical) for name in node.get("Output", ())}
        names |= set(_invented_names(native))
        odd = _any_of(name for name in names if not name.isidentifier())
        self._pattern = re.compile(
            rf"(?:{_BEFORE_OPERAND})(?P<string>{_any_of(strings)})(?={_AFTER_OPERAND})"
            rf"|(?<!\w)(?P<column>{odd}|\w+)(?=@\d)"
            rf"|(?:(?<= as )|(?<=\[)|(?<=, ))(?P<name>{odd})(?=[,\]:])"
            r"|(?P<date>\b\d{4}-\d\d-\d\d\b)"
            r"|(?P<pending><pending>)"
        )

    def operator(
        self,
        physical: "ExecutionPlan",
        scanned: Callable[["ExecutionPlan", str], ScannedTable | None],
    ) -> Operator:
        """The tree under a physical plan. `scanned` knows a scan's table by its first file."""
        name, _, details = physical.display().removesuffix("\n").partition(": ")
        inputs = [self.operator(child, scanned) for child in physical.children()]
        if name == "DataSinkExec":
            # All that it says is which files the table had before.
            return Operator(name, {}, inputs)
        if (files := _FILES.match(details)) and (table := scanned(physical, files[2])):
            fields = _fields(self._quoted(details[files.end() :])) | {"partitions": files[1]}
            scan = Operator(name, fields, inputs, table.name, partitioned_by=table.partitioned_by)
            scan.pruning = table.pruning
            # A limit cuts the list of files short, in whatever order the disk gives them.
            if scan.pruning and "limit" in fields:
                scan.pruning.pop("read", None)
            return scan
        return Operator(name, _fields(self._quoted(details)), inputs)

    def _quoted(self, text: str) -> str:
        def quote(found: re.Match[str]) -> str:
            if found.lastgroup == "pending":
                return ""
            if found.lastgroup in ("column", "name"):
                return '"' + untyped(found[0]).replace('"', '""') + '"'
            around = text[found.start() - 1 : found.end() + 1]
            if not found[0] and (around in ("[]", "()") or text.startswith(" ", found.end())):
                # An empty string leaves no trace but a space that is doubled.
                return "''" if around == "  " else ""
            return _string(found[0])

        return self._pattern.sub(quote, text)


def partitions_read(scan: "ExecutionPlan") -> Pruning:
    """A scan prints only its first five files. Its serialised form names them all."""
    try:
        return {"read": len(set(_PARTITION.findall(scan.to_bytes())))}
    except Exception:  # It raises no narrower class for an expression that it cannot serialise.
        return {}


def logical_nodes(root: Logical) -> Iterator[Logical]:
    yield root
    for child in root["Plans"]:
        yield from logical_nodes(child)


def untyped(text: str) -> str:
    """Logical text with `7` for `Int64(7)`. The spelling of types changes between versions."""

    def literal(found: re.Match[str]) -> str:
        return found["value"] or _string(found["date"] or found["string"])

    return _TYPED.sub(literal, text)


def plain_lists(text: str) -> str:
    """`IN (1, 2)` for `IN (SET) ([1, 2])`."""
    dropped, closers = [], []
    before: list[re.Match[str]] = []
    for token in tokens(text):
        if token[0] == "[":
            words = [word[0] for word in before[-5:]]
            if words == ["IN", "(", "SET", ")", "("]:
                dropped.append((before[-4].start(), before[-1].start()))
            closers.append(words[-2:] == ["IN", "("] or words[-3:] == ["SET", ")", "("])
            dropped += [token.span()] * closers[-1]
        elif token[0] == "]" and closers and closers.pop():
            dropped.append(token.span())
        before.append(token)
    for start, end in reversed(dropped):
        text = text[:start] + text[end:]
    return text


def items(text: str) -> list[str]:
    """The members of `[a, b]` or `(a, b)`."""
    return cut(text[1:-1])


def cut(text: str) -> list[str]:
    """The text cut at the commas that are outside brackets."""
    parts, start, depth = [], 0, 0
    for token in tokens(text):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if token[0] == "," and depth <= 0:
            parts.append(text[start : token.start()])
            start = token.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]


def _invented_names(native: str) -> Iterator[str]:
    """A join's key that is an expression is worked out below it, under a name made of its text."""
    for found in re.finditer(r" as (?=(\w*[^\w,\]].{0,300}))", native):
        for end in re.finditer(r"[,\]]", found[1]):
            if (name := found[1][: end.start()]) + "@" in native and _is_balanced(name):
                yield name
                break


def _is_balanced(name: str) -> bool:
    """In the grouping set `(NULL as b), ...` it is not `b)`, though `grouping(b)@2` exists."""
    bare = re.sub(_STRING, "", name)
    return bare.count("(") == bare.count(")")


def _fields(details: str) -> dict[str, str]:
    fields: dict[str, str] = {}
    key = ""
    for part in cut(plain_lists(details)):
        if found := re.match(r"(\w+)=", part):
            key, part = found[1], part[found.end() :]
        elif fields.get(key, "").startswith("["):
            key = ""
        fields[key] = f"{fields[key]}, {part}" if key in fields else part
    return fields


def _any_of(texts: Iterable[str]) -> str:
    longest_first = sorted(texts, key=lambda text: (-len(text), text))
    return "|".join([*map(re.escape, longest_first), "(?!)"])


def _string(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
