"""Gives pytest-gqt-slim the metadata of pytest-gqt, with Lance and Arrow moved into extras."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement

# For each dependency that is left out, the extras that bring it back.
_MOVED = {
    "pyarrow": ("all", "datafusion", "duckdb", "graph", "lance", "parquet", "spark"),
    "pylance": ("all", "graph", "lance"),
}


class FromFullDistribution(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        path = Path(self.root).parents[1] / "pyproject.toml"
        full = tomllib.loads(path.read_text("utf-8"))["project"]
        # An extra that names other extras would otherwise install the full distribution too.
        extras = {
            extra: [line.replace(f"{full['name']}[", f"{metadata['name']}[") for line in lines]
            for extra, lines in full["optional-dependencies"].items()
            if extra != "dev"
        }
        kept = []
        for line in full["dependencies"]:
            if moved_to := _MOVED.get(Requirement(line).name):
                for extra in moved_to:
                    extras.setdefault(extra, []).append(line)
            else:
                kept.append(line)
        slim = full | {"dependencies": kept, "optional-dependencies": extras}
        metadata.update({key: slim[key] for key in metadata["dynamic"]})
