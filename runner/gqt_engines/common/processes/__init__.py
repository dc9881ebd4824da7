"""Running a user's program."""

from gqt_engines.common.processes.launcher import Launcher, Tree, command_words, ending, stderr_tail
