from support import parquet_projects, workloads


def test_snapshots_move_only_when_plans_do(tmp_path):
    project = parquet_projects.lay_out(tmp_path / "project", "spark")
    recorded = workloads.record(project.root, parquet_projects.COUNT)
    parquet_projects.assert_every_scan_has_its_table(recorded)
    # All the conditions in one run, since each run costs a JVM.
    parquet_projects.assert_same_when_all_else_differs(project)
    parquet_projects.assert_real_changes_go_red(project)
