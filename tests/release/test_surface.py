"""All that was public in the release is still there.

surface.json lists facts about each public thing. Today's facts may be more, but not fewer.
"""

import dataclasses
import enum
import inspect
import json
import pkgutil
import re
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from support import REPO

RELEASED = json.loads((Path(__file__).parent / "surface.json").read_text())
REQUIRED = " is required"


def argument_facts(function, name):
    fields = dataclasses.fields(function) if dataclasses.is_dataclass(function) else ()
    factories = {f.name: f.default_factory for f in fields if callable(f.default_factory)}
    for position, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.name == "self":
            continue
        subject = f"{name}({argument.name})"
        if argument.kind in (argument.POSITIONAL_ONLY, argument.POSITIONAL_OR_KEYWORD):
            yield f"{subject} has position {position}"
        if argument.kind in (argument.KEYWORD_ONLY, argument.POSITIONAL_OR_KEYWORD):
            yield f"{subject} is a keyword"
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            yield f"{subject} is {argument.kind.description}"
        elif argument.default is argument.empty:
            yield subject + REQUIRED
        else:
            default = factories[argument.name]() if argument.name in factories else argument.default
            yield f"{subject} defaults to {default!r}"


def python_facts(path):
    thing, name = pkgutil.resolve_name(path), path.partition(":")[2]
    if inspect.isfunction(thing):
        yield from argument_facts(thing, name)
    elif isinstance(thing, enum.EnumType):
        yield from (f"{name}.{key} = {one.value!r}" for key, one in thing.__members__.items())
    elif inspect.isclass(thing):
        yield from class_facts(thing, name)


def class_facts(cls, name):
    is_error = issubclass(cls, Exception)
    if is_error:
        yield from (f"{name} is a {base.__name__}" for base in cls.__mro__[1:-2])
        yield from (f"{name}.{attribute}" for attribute in vars(cls("cause")))
    if dataclasses.is_dataclass(cls):
        yield from (f"{name}.{field.name} is a field" for field in dataclasses.fields(cls))
    # Users build errors and dataclasses. They are handed the rest, or implement it.
    if is_error or dataclasses.is_dataclass(cls):
        yield from argument_facts(cls, name)
    if getattr(cls, "_is_runtime_protocol", False):
        yield f"{name} works with isinstance"
    annotated = {key for base in cls.__mro__ for key in inspect.get_annotations(base)}
    for key in sorted({*dir(cls), *annotated} - set(dir(Exception))):
        if not key.startswith("_"):
            member = getattr(cls, key, None)
            yield f"{name}.{key}" + "()" * inspect.isfunction(member)
            if inspect.isfunction(member) and not key.startswith("test_"):
                yield from argument_facts(member, f"{name}.{key}")


def command_facts(project, command):
    usage, _, rest = project.gqt(command, "--help").passed().out.partition("\n")
    arguments = usage.partition("[OPTIONS]")[2].split()
    for position, argument in enumerate(arguments):
        yield f"argument {position}"
        yield f"argument {position}" + (" is optional" if argument[0] == "[" else REQUIRED)
        if "..." in argument:
            yield f"argument {position} repeats"
    for option in re.split(r"\n  (?=-)", rest.partition("Options:")[2])[1:]:
        flag, value = re.search(r"(--[\w-]+)(?: ([^\s/]\S*))?", option).groups()
        yield f"{flag} takes {'a' if value else 'no'} value"
        if value and "|" in value:
            yield from (f"{flag} takes {choice}" for choice in re.findall(r"\w+", value))
        if default := re.search(r"\[default:\s+(\w+)", option):
            yield f"{flag} defaults to {default[1]}"
        if "required]" in option:
            yield flag + REQUIRED


def pytest_facts(project):
    text = project.pytest("--help").passed().out
    for flag, value in re.findall(r"(?m)^  (--gqt-[\w-]+)(=?)", text):
        yield f"{flag} takes {'a' if value else 'no'} value"


def action_facts():
    for name, spec in YAML(typ="safe").load(REPO / "action.yml")["inputs"].items():
        yield f"{name} defaults to {spec['default']!r}" if "default" in spec else name + REQUIRED


def entry_point_facts():
    return [f"{point.group}: {point.name}" for point in distribution("pytest-gqt").entry_points]


def assert_kept(released, today):
    today = set(today)
    lost = [fact for fact in released if fact not in today and not fact.endswith(REQUIRED)]
    assert not lost, "true of the release, and no longer"
    # A method that the release lacked may require what it likes.
    known = {fact.partition("(")[0] for fact in released}
    demanded = [
        fact
        for fact in today.difference(released)
        if fact.endswith(REQUIRED) and ("(" not in fact or fact.partition("(")[0] in known)
    ]
    assert not demanded, "the release did not require this"


@pytest.mark.parametrize("path", RELEASED["python"])
def test_a_python_name(path):
    assert_kept(RELEASED["python"][path], python_facts(path))


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_a_command(project, command):
    assert_kept(RELEASED["commands"][command], command_facts(project, command))


def test_the_pytest_options(project):
    assert_kept(RELEASED["pytest options"], pytest_facts(project))


def test_the_inputs_of_the_action():
    assert_kept(RELEASED["action inputs"], action_facts())


def test_the_entry_points():
    assert_kept(RELEASED["entry points"], entry_point_facts())


@pytest.mark.parametrize("path", RELEASED["schemas"])
def test_a_json_schema_is_where_it_was(path):
    assert "$schema" in json.loads(files("gqt").joinpath(path).read_text("utf-8"))


def test_every_form_of_claim_parses(recorded):
    project = recorded("language")
    project.gqt("check").passed("files checked: 3, mistakes: 0")
    project.edit("plans/claims.gqt", "no sort", "no such claim")
    project.gqt("check").failed("mistakes: 1")
