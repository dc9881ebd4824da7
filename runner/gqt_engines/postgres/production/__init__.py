"""Production's statistics: pulling them, and giving them to an empty database of ours."""

from gqt_engines.postgres.production.databases import ServerAtSize
from gqt_engines.postgres.production.planning_copy import CopyAtSize
from gqt_engines.postgres.production.pulling import pull
