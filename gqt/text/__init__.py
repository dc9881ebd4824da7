"""Reading what users write: text, JSON, JSONPath, and documents that must fit a schema."""

from gqt.text._equality import file_name_key, fingerprint, same
from gqt.text._jsonpath import compile_path, find, parent_path, step_text
from gqt.text._mappings import SETTING_WORDING, Wording, check_mapping
from gqt.text._numbers import LongFloat, exact_json, exact_number
from gqt.text._reading import Source, decode, deep_nesting, parse_json, read_text
from gqt.text._schemas import JsonLocations, validate
