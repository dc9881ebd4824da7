"""A user's project: its config, and where its cases, fixtures and snapshots are."""

from gqt_runner.project.config import Config, Toml, parse_config
from gqt_runner.project.discovery import (
    MANIFEST,
    Listing,
    absolute,
    case_files,
    cases_in,
    holds_cases,
    is_foreign,
    mentions_plans,
)
from gqt_runner.project.files import clear_drafts, write_atomically
from gqt_runner.project.fixtures import Fixtures
from gqt_runner.project.folders import Project, checkout_root, project_root
from gqt_runner.project.installed import (
    check_engine,
    engine_entry_point,
    engine_names,
    engines_by_driver,
)

__all__ = [
    "MANIFEST",
    "Config",
    "Fixtures",
    "Listing",
    "Project",
    "Toml",
    "absolute",
    "case_files",
    "cases_in",
    "check_engine",
    "checkout_root",
    "clear_drafts",
    "engine_entry_point",
    "engine_names",
    "engines_by_driver",
    "holds_cases",
    "is_foreign",
    "mentions_plans",
    "parse_config",
    "project_root",
    "write_atomically",
]
