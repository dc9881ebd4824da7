"""Cases: their format, their data, and their expectations of rows."""

from gqt.case._expects import affected_counts
from gqt.case._model import Case, DocumentRules, Expect, Loop, Step, StepRun
from gqt.case._options import MOST_TIMEOUT_MS, Options
from gqt.case._parse import case_options, parse_case
from gqt.case._rows import (
    canonical,
    expected_rows,
    list_differences,
    result_rows,
    row_differences,
    spell,
)
from gqt.case._sections import Section, content_lines
from gqt.case._seeds import Recipe, SeedLines
from gqt.case._shape import shape_differences, shape_lines, shape_of
