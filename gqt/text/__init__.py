"""Reading what users write: text, JSON, JSONPath, and documents that must fit a schema."""

from gqt.text._jsonpath import compile_path, find, parent_path
from gqt.text._reading import Source, decode, deep_nesting, parse_json, read_text
from gqt.text._schemas import JsonLocations, validate

__all__ = [
    "JsonLocations",
    "Source",
    "compile_path",
    "decode",
    "deep_nesting",
    "find",
    "parent_path",
    "parse_json",
    "read_text",
    "validate",
]
