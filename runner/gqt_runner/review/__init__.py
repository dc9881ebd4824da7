"""Reviewing changes: `gqt diff`, `gqt gate`, `gqt review`, `gqt accept` and their reports.

What is particular to one kind of file is in `sources`. The rest works on `ReviewItem`s.
"""

from gqt_runner.review.accepting import accept_pending, review_pending
from gqt_runner.review.audit import Audit
from gqt_runner.review.commands import diff_text, run_gate
from gqt_runner.review.formats import as_markdown
from gqt_runner.review.git import ListedTree, git_output
from gqt_runner.review.github import annotations, write_summary
from gqt_runner.review.items import ReviewItem, grouped, one_line
from gqt_runner.review.pending import Pending, committed, repository
from gqt_runner.review.python_tests import claim_calls
from gqt_runner.review.report import changes_page, plans_page, run_page
from gqt_runner.review.settings import PYTEST_FILES, pytest_options
from gqt_runner.review.sources import kind_of, source_of
from gqt_runner.review.trees import FileTree, folders_above
