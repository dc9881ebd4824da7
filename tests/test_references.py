"""The manual's three references name what the code has, no more and no less."""

import inspect
import re
import tomllib
from dataclasses import MISSING, fields
from enum import Enum
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command
from typer.testing import CliRunner

from gqt import GqtError
from gqt.installation import installed
from gqt_engines.mysql.flavours import MARIADB, MYSQL
from gqt_runner import api, plugin
from gqt_runner.cli.app import app
from gqt_runner.project.config import Config, GuardConfig
from gqt_runner.project.migrations import read_migrations
from support import REPO

PAGES = [REPO / "README.md", REPO / "CONTRIBUTING.md", *sorted(REPO.glob("docs/**/*.md"))]


def sections(page):
    parts = re.split(r"(?m)^## (.*)\n", (REPO / "docs" / page).read_text(encoding="utf-8"))
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def rows(text):
    """The rest of each row of a table, by each span of code in its first cell."""
    cells = re.findall(r"(?m)^\| (`.*?) \|(.*)", text)
    return {span: rest for first, rest in cells for span in re.findall(r"`(.+?)`", first)}


def commands(group, name):
    for word, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} {word}")
        else:
            yield f"{name} {word}", command


COMMANDS = dict(commands(get_command(app), "gqt"))


def test_each_command_has_a_section():
    assert {name for name in sections("commands.md") if name.startswith("gqt")} == set(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_flags_of_a_command(name):
    listed = rows(sections("commands.md")[name])
    options = [one for one in COMMANDS[name].params if one.param_type_name == "option"]
    assert {(span.split()[0], " " not in span) for span in listed} == {
        (option.opts[0], option.is_flag) for option in options
    }
    said = {span.split()[0]: rest for span, rest in listed.items()}
    for option in options:
        choices = type(option.default) if isinstance(option.default, Enum) else ()
        words = [*choices, *filter(None, [option.default])]
        for word in [*words, *["required"] * option.required]:
            assert re.search(rf"\b{word}\b", said[option.opts[0]]), option.opts


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_whose_flags_exist(name):
    text = CliRunner().invoke(app, [*name.split()[1:], "--help"]).output
    options, _, examples = text.partition("Examples:\n")
    assert examples.strip()
    for example in examples.strip().splitlines():
        assert example.strip().startswith(name)
        assert set(re.findall(r"--[\w-]+", example)) <= set(re.findall(r"--[\w-]+", options))


def test_the_version():
    version = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["version"]
    assert CliRunner().invoke(app, ["--version"]).output == f"{installed().name} {version}\n"


def test_the_flags_of_pytest():
    parser = pytest.Parser(_ispytest=True)
    plugin.pytest_addoption(parser)
    flags = {one.names()[0]: one.attrs().get("metavar") for one in parser.getgroup("gqt").options}
    spans = {f"{flag} {value}" if value else flag for flag, value in flags.items()}
    assert set(rows(sections("commands.md")["pytest"])) == spans
    assert set(plugin._TAKE_A_VALUE) == {flag for flag, value in flags.items() if value}


def test_the_variables_that_are_listed_are_read():
    source = "".join(path.read_text(encoding="utf-8") for path in REPO.glob("runner/**/*.py"))
    listed = set(rows(sections("commands.md")["Environment variables"]))
    built = {MYSQL.url_variable, MARIADB.url_variable}
    assert built | set(re.findall(r"\bGQT_\w+_URL\b", source)) <= listed
    assert {name for name in listed if f'"{name}"' not in source} == built


@pytest.mark.parametrize(
    ("table", "shape"), [("tool.gqt", Config), ("tool.gqt.guard", GuardConfig)]
)
def test_the_keys_of_the_configuration_and_their_defaults(table, shape):
    listed = {}
    for key, rest in rows(sections("configuration.md")[f"`[{table}]`"]).items():
        default = rest.partition("|")[0].strip(" `")
        listed[key] = tomllib.loads(f"x = {default}")["x"] if default else None
    assert listed == {
        field.name: None if field.default is MISSING else field.default for field in fields(shape)
    }


def test_the_keys_of_a_fixture(project):
    with pytest.raises(GqtError) as refused:
        read_migrations(project.write("fixture.toml", "zzzzzzzz = 1"))
    known = re.findall(r"\w+", refused.value.hint.rpartition(":")[2])
    assert set(rows(sections("configuration.md")["`fixture.toml`"])) == set(known)


def as_listed(name, member):
    if not inspect.isfunction(member):
        return name
    _, *parameters = inspect.signature(member).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters]
    return f"{name}{inspect.Signature(bare)}"


@pytest.mark.parametrize("name", api.__all__)
def test_the_members_of_the_python_api_and_their_arguments(name):
    table = sections("python.md")["Reference"].partition(f"| On `{name}`")[2].partition("\n\n")[0]
    members = inspect.getmembers(getattr(api, name))
    assert set(rows(table)) == {as_listed(*member) for member in members if member[0][0] != "_"}


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for block in MarkdownIt("js-default").parse(page.read_text(encoding="utf-8")):
        for token in block.children or ():
            target = token.attrs.get("href") or token.attrs.get("src")
            if target and "://" not in target:
                path, _, anchor = unquote(target).partition("#")
                yield (page.parent / path).resolve() if path else page, anchor


def test_each_link_leads_somewhere_and_each_page_is_linked():
    found = [(page, path, anchor) for page in PAGES for path, anchor in links(page)]
    assert [
        f"{page.name}: {path.name}#{anchor}"
        for page, path, anchor in found
        if not path.exists() or (anchor and anchor not in anchors(path))
    ] == []
    assert set(PAGES[1:]) - {path for page, path, _ in found if path != page} == set()
