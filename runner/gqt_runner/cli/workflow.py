"""The files under .github/ that `gqt init` writes."""

import json
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from string import Template

from gqt import Location
from gqt_runner.project import checkout_root

_NAME = "pytest-gqt"


def github_files(project: Path, engine: str) -> dict[Path, str]:
    """They go at the top of the checkout, which is the one place where GitHub looks."""
    top = checkout_root(project) or project
    extras = distribution(_NAME).metadata.get_all("Provides-Extra", [])
    extra = f"[{engine}]" if engine in extras else ""
    origin = _origin()
    workflow = Template(_starter("workflow.yml.txt")).substitute(
        extra=extra,
        # A JSON string is a YAML string.
        requirement=json.dumps(f"{_NAME}{extra} @ {origin}" if origin else f"./{_wheel()}{extra}"),
        folder=json.dumps(project.relative_to(top).as_posix(), ensure_ascii=False),
    )
    template = top / ".github/pull_request_template.md"
    own = (path for path in template.parent.glob("*") if path.name.lower() == template.name)
    return {
        top / ".github/workflows/gqt.yml": workflow,
        top / ".github/actions/gqt/action.yml": _starter("action.yml"),
        next(own, template): _starter(template.name),
    }


def install_advice(project: Path) -> str | None:
    wheel = (checkout_root(project) or project) / _wheel()
    if _origin() or wheel.exists():
        return None
    return (
        f"The workflow installs {Location(wheel)}, so commit that wheel:\n"
        f"`pip wheel --no-deps --wheel-dir {Location(wheel.parent)} PATH/TO/{_NAME}` builds it.\n"
        "Or set the workflow's REQUIREMENT to a git URL."
    )


def _starter(name: str) -> str:
    return files("gqt_runner").joinpath("starter", name).read_text("utf-8")


def _wheel() -> str:
    return f"vendor/pytest_gqt-{distribution(_NAME).version}-py3-none-any.whl"


def _origin() -> str | None:
    """The address that this copy was installed from, if another machine could use it too."""
    record = json.loads(distribution(_NAME).read_text("direct_url.json") or "{}")
    url, source = record.get("url", ""), record.get("vcs_info")
    if not url.startswith("https://"):
        return None
    address = f"{source['vcs']}+{url}@{source['commit_id']}" if source else url
    return address + (f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else "")
