"""Failing a test in our own words and in full, where pytest would cut those of an `assert`."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from gqt import GqtError
from gqt.failure import Failure, failures_of
from gqt_runner.capture.senders import caller


def fail(failures: list[Failure]) -> None:
    if failures:
        # Not a subclass, whose whole name pytest would print before each message.
        error = pytest.fail.Exception("\n\n".join(map(str, failures)), pytrace=False)
        vars(error)["gqt_failures"] = failures
        raise error from None


def failures_raised(error: BaseException | None) -> list[Failure]:
    return getattr(error, "gqt_failures", [])


@contextmanager
def reported() -> Iterator[None]:
    """Fail the test at the caller's line, with no traceback, for a mistake within the block."""
    try:
        yield
    except GqtError as error:
        fail(failures_of(error, caller()))
