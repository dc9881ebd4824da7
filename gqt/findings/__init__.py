"""What the guard finds, and the golden file of those that are known."""

from gqt.findings._golden import GoldenFile, engine_of_golden, golden_name, parse_golden
from gqt.findings._model import ORDERED_BY, Finding, Kind
