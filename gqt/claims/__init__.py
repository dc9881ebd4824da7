"""Claims about plans. A claim holds, is refuted, or cannot be judged; only the first passes."""

from gqt.claims._claim import Claim, parse_claim
from gqt.claims._evidence import CannotJudge, ClaimNotHeld, Evidence, Misnamed, Refuted, guess
from gqt.claims._judging import capture_failures, claim_failure, evidence_of
from gqt.claims._statements import INSERTING
from gqt.claims._suggesting import suggested_claims, suggested_counts
