"""A server of our own, on a private socket, that is removed however the run ends."""

from gqt_engines.sql.throwaway.folders import Commands, run_id, throwaway_server
from gqt_engines.sql.throwaway.keeper import ServerKind
