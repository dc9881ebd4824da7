"""Corpora: many queries under stable ids, each of which runs as a case."""

from gqt.corpus._corpus import Corpus
from gqt.corpus._edits import corpus_edits
from gqt.corpus._files import FilesOnDisk
from gqt.corpus._manifest import Manifest, ManifestObject, parse_manifest
from gqt.corpus._rules import AppliedRules, ManifestRules
from gqt.corpus._strip import parse_strip
