"""Claims about plans. A claim holds, is refuted, or cannot be judged; only the first passes."""

from gqt.claims._claim import Claim, parse_claim
from gqt.claims._evidence import CannotJudge, ClaimNotHeld, Evidence, Misnamed, Refuted, guess
from gqt.claims._report import not_held_lines, not_held_title, true_claims

__all__ = [
    "CannotJudge",
    "Claim",
    "ClaimNotHeld",
    "Evidence",
    "Misnamed",
    "Refuted",
    "guess",
    "not_held_lines",
    "not_held_title",
    "parse_claim",
    "true_claims",
]
