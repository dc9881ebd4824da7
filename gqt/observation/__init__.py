"""What was seen of one query, whether a case, a corpus or a Python test sent it."""

from gqt.observation._model import Observation, Sender
