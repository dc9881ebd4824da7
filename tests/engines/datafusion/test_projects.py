from support import parquet_projects, workloads


def test_snapshots_move_only_when_plans_do(tmp_path):
    project = parquet_projects.lay_out(tmp_path / "project", "datafusion")
    recorded = workloads.record(project.root, parquet_projects.COUNT)
    parquet_projects.assert_every_scan_has_its_table(recorded)
    workloads.assert_stable(project.root, parquet_projects.COUNT)
    parquet_projects.assert_same_when_all_else_differs(project)
    parquet_projects.assert_real_changes_go_red(project)


def test_a_hung_query_times_out_and_the_next_case_runs(project):
    case = "--- runner\nengine: datafusion\nsnapshot: false\ntimeout_ms: {}\n\n--- query\n{}\n"
    rows = '--- expect unordered\n{"n": 45}\n'
    query = "SELECT sum(value) AS n FROM range({})"
    project.write("cases/a.gqt", case.format(300, query.format(10**15)) + rows)
    project.write("cases/b.gqt", case.format(60000, query.format(10)) + rows)
    project.pytest().failed("timed out", "1 failed, 1 passed")
