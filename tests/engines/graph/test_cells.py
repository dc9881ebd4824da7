def test_a_sum_that_overflows_is_null(judge):
    row = '{"type": "P", "data": {"f": 1.7e308}}\n'
    verdict = judge(
        f"--- schema\nnode P {{ f: F64 }}\n--- seed\n{row}{row}"
        "--- query\nquery q() { match { $p: P } return { sum($p.f) as s } }\n"
        '--- expect unordered\n{"s": null}\n',
        "graph",
    )
    assert verdict.outcome == "passed", verdict.message()
