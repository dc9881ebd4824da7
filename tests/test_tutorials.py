"""Each tutorial, followed from its page alone in an empty folder.

TUTORIAL_PYTHON names the Python of another environment to follow them in.

| A block in | Is |
| sh | The installation, which is not run |
| console | Commands, and lines of what each prints, in order. `...` stands for any text |
| diff | An edit to the last file that the paragraph above it names |
| any other | The whole of that file |
"""

import os
import re
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from support import REPO

TUTORIALS = sorted((REPO / "docs/tutorials").glob("*.md"))
PROGRAMS = Path(os.path.abspath(os.environ.get("TUTORIAL_PYTHON", sys.executable))).parent
ENVIRONMENT = {
    "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
    "PYTEST_ADDOPTS": "-p no:hypothesispytest -p no:django -p no:xdist",
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


def blocks(page):
    paragraph = ""
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type == "inline":
            paragraph = token.content
        elif token.type == "fence":
            yield token.info, token.content, paragraph


def run_commands(project, block):
    for step in re.split(r"(?m)^\$ ", block)[1:]:
        command, *shown = step.splitlines()
        ran = project.run("sh", "-c", command, env=ENVIRONMENT)
        assert ran.code == int(command.endswith("# fails")), f"{command}\n{ran.out}"
        printed = iter(line.strip() for line in ran.out.splitlines())
        for line in filter(None, map(str.strip, shown)):
            pattern = re.compile(".*".join(map(re.escape, line.split("..."))))
            assert any(map(pattern.fullmatch, printed)), f"{command}: no {line!r} in\n{ran.out}"


def side(diff, sign):
    return "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] in (sign, " "))


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_can_be_finished_from_its_page(project, page):
    (project.root / "pyproject.toml").unlink()
    for language, text, paragraph in blocks(page):
        if language == "sh":
            assert "pip install" in text, "only the installation goes unrun"
        elif language == "console":
            run_commands(project, text)
        else:
            path = re.search(r"`([^`]+)`:$", paragraph)[1]
            if language == "diff":
                project.edit(path, side(text, "-"), side(text, "+"))
            else:
                project.write(path, text.encode())


def test_the_readme_leads_to_each_and_together_they_are_short():
    readme = (REPO / "README.md").read_text(encoding="utf-8")
    assert set(re.findall(r"docs/tutorials/(\w+\.md)", readme)) == {p.name for p in TUTORIALS}
    texts = [readme, *(page.read_text(encoding="utf-8") for page in TUTORIALS)]
    assert sum(len(text.split()) for text in texts) < 4000
