"""Markdown pages as tests: their cases, the output that they show, and what they cite."""

from gqt_runner.markdown.items import PageFile
