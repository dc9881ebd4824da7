"""Receipts: what a run really checked, and what the tree holds that no run did."""

from gqt_runner.receipts.auditing import audit
from gqt_runner.receipts.writing import ReceiptWriter
