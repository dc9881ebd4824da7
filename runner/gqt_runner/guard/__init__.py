"""The guard: every statement of a whole suite is planned, and a new finding fails the run.

watcher ─ Sent ─ inspector ─ Evidence ─ ratchet ─ wording
"""

from gqt_runner.guard.commands import allow, disallow, findings_text
from gqt_runner.guard.plugin import guard_plugins
