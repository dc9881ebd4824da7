"""Spark's errors, in few words."""

import re

from py4j.protocol import Py4JJavaError


def message_of(error: Exception) -> str:
    """What went wrong, without the plan or the Java stack that follow it."""
    if isinstance(error, Py4JJavaError):
        cause = error.java_exception
        while cause.getCause() is not None:
            cause = cause.getCause()
        return str(cause.getMessage() or cause.toString())
    return re.split(r";\n|\n+== SQL|\n+JVM stacktrace", str(error).strip())[0]
