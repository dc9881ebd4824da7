"""The HTML report: one page that needs nothing else."""

from gqt_runner.review.report.page import changes_page, plans_page, run_page
