"""A planner whose plan is a chain of the query's words, with a clock and ids that vary."""

import json
import os
import sys
import time

words, first = sys.stdin.read().split(), os.getpid()
nodes = [{"id": first + n, "op": word, "cost": len(word) / 3} for n, word in enumerate(words)]
edges = [{"from": first + n, "to": first + n + 1} for n in range(len(words) - 1)]
search = {"tried": len(words), "spent_ms": time.time()}
print(json.dumps({"dag": {"nodes": nodes, "edges": edges}, "search": search}))
