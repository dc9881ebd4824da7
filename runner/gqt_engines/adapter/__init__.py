"""A database in any language, behind a program that speaks JSON lines."""

from gqt_engines.adapter.engine import AdapterEngine
