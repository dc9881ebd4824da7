"""The files under .github/ that `gqt init` writes."""

import json
import shlex
from importlib.resources import files
from pathlib import Path
from string import Template

from gqt import Location
from gqt.installation import installed, is_slim, offers
from gqt.text import read_text
from gqt_runner.project import Toml, checkout_root

_SLIM_FOLDER = "packaging/slim"
_FOR_TESTS = ("test", "tests", "testing", "dev")


def github_files(project: Path, engine: str) -> dict[Path, str]:
    """They go at the top of the checkout, which is the one place where GitHub looks."""
    top = checkout_root(project) or project
    name, extra = installed().name, f"[{engine}]" if offers(engine) else ""
    origin = _origin()
    folder = json.dumps(project.relative_to(top).as_posix(), ensure_ascii=False)
    workflow = Template(_starter("workflow.yml.txt")).substitute(
        name=name,
        extra=extra,
        subdirectory=f"#subdirectory={_SLIM_FOLDER}" if is_slim() else "",
        # A JSON string is a YAML string.
        requirement=json.dumps(f"{name}{extra} @ {origin}" if origin else f"./{_wheel()}{extra}"),
        folder=folder,
        dependencies=_install_step(project, folder),
    )
    template = top / ".github/pull_request_template.md"
    own = (path for path in template.parent.glob("*") if path.name.lower() == template.name)
    return {
        top / ".github/workflows/gqt.yml": workflow,
        top / ".github/actions/gqt/action.yml": _starter("action.yml"),
        next(own, template): _starter(template.name),
    }


def _install_step(project: Path, folder: str) -> str:
    """The step that installs what the project's own tests need, as far as its files say."""
    names = ["requirements.txt"]
    for word in _FOR_TESTS:
        names += (f"requirements{joint}{word}.txt" for joint in "-_/")
        names.append(f"{word}-requirements.txt")
    words = [word for name in names if (project / name).is_file() for word in ("-r", name)]
    path = project / "pyproject.toml"
    values = Toml(read_text(path), path).values if path.is_file() else {}
    if values.keys() & {"project", "build-system"} or (project / "setup.py").is_file():
        offered = values.get("project", {}).get("optional-dependencies", {})
        extras = ",".join(name for name in _FOR_TESTS if name in offered)
        words += ["--editable", f".[{extras}]" if extras else "."]
    groups = values.get("dependency-groups", {})
    words += [word for name in _FOR_TESTS if name in groups for word in ("--group", name)]
    if not words:
        return "      # If the project's tests need other packages or a database, add them here.\n"
    return (
        "      - name: Install what the project's tests need\n"
        f"        working-directory: {folder}\n"
        f"        run: pip install {shlex.join(words)}\n"
    )


def install_advice(project: Path) -> str | None:
    wheel = (checkout_root(project) or project) / _wheel()
    if _origin() or wheel.exists():
        return None
    source = "PATH/TO/pytest-gqt" + (f"/{_SLIM_FOLDER}" if is_slim() else "")
    return (
        f"Before CI can run, build {Location(wheel)} and commit it, for the workflow to install:\n"
        f"`pip wheel --no-deps --wheel-dir {Location(wheel.parent)} {source}` builds it.\n"
        "Or set the workflow's REQUIREMENT to a git URL."
    )


def _starter(name: str) -> str:
    return files("gqt_runner").joinpath("starter", name).read_text("utf-8")


def _wheel() -> str:
    return f"vendor/{installed().name.replace('-', '_')}-{installed().version}-py3-none-any.whl"


def _origin() -> str | None:
    """The address that this copy was installed from, if another machine could use it too."""
    record = json.loads(installed().read_text("direct_url.json") or "{}")
    url, source = record.get("url", ""), record.get("vcs_info")
    if not url.startswith("https://"):
        return None
    address = f"{source['vcs']}+{url}@{source['commit_id']}" if source else url
    return address + (f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else "")
