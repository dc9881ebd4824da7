"""`gqt explain`: showing a case's plans, and writing claims that protect them."""

from gqt_runner.explaining.explain import Explanation, Request, explain_file, explanations
