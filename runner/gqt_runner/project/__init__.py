"""A user's project: its config, and where its cases, fixtures and snapshots are."""

from gqt_runner.project.config import Config, GuardConfig, Toml, parse_config
from gqt_runner.project.discovery import (
    MANIFEST,
    Listing,
    absolute,
    case_files,
    cases_in,
    holds_cases,
    is_corpus,
    is_foreign,
    mentions_plans,
)
from gqt_runner.project.files import clear_drafts, write_atomically
from gqt_runner.project.fixture_files import files_of_fixture
from gqt_runner.project.fixtures import Fixtures, note_on_default
from gqt_runner.project.folders import Project, checkout_root, project_root
from gqt_runner.project.installed import (
    check_engine,
    engine_entry_point,
    engine_names,
    engines_by_driver,
    engines_by_frame_package,
)
from gqt_runner.project.migrations import read_migrations
