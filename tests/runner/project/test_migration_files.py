import pytest

from gqt_runner.project.migration_files import scripts_to_run


def run_of(project, files):
    return scripts_to_run([project.write(name, text) for name, text in files.items()])


@pytest.mark.parametrize(
    ("running", "left_out"),
    [
        ("V1__a.sql V2__b.sql V2.1__c.sql V2_2__d.sql V2.10__e.sql V10__f.sql", "U2.1__c.sql"),
        ("b/V1__a.sql a/V2__b.sql b/V3__c.sql a/R__a.sql a/R__a_b.sql a/R__ab.sql", ""),
        ("a/V1__a.sql a/V2__b.sql b/V1__a.sql", ""),
        ("B2__all.sql V2.1__c.sql R__v.sql", "B1__all.sql V1__a.sql V2.0__b.sql"),
        ("beforeMigrate.sql V1__a.sql R__v.sql afterMigrate__x.sql", "afterMigrateError.sql"),
        ("1_a.sql 02_b.sql 2.1_c.sql 10_scale_down.sql 20240101000000_d.sql", ""),
        ("9_a.up.sql 10_b.up.sql", "9_a.down.sql 10_b.DOWN.sql"),
        ("0_init/migration.sql 20240101120000_a/migration.sql 20240102_b/migration.sql", ""),
        ("1_a/up.sql 2-b-up.sql 3.do.c.sql 4.sql", "1_a/down.sql 2-b-down.sql 3.undo.c.sql"),
        ("1.sql deploy/a.sql", "1.rollback.sql revert/a.sql"),
    ],
)
def test_each_tools_files_run_in_its_order(project, running, left_out):
    names = [*reversed(running.split()), *left_out.split()]
    sources = run_of(project, dict.fromkeys(names, "SELECT 1;"))
    assert [s.at.path.relative_to(project.root).as_posix() for s in sources] == running.split()


def test_dbmate_keeps_dates_of_unequal_length_in_order(project):
    names = ["20240101120000_a.sql", "20240102_b.sql"]
    sources = run_of(project, dict.fromkeys(names, "-- migrate:up\nSELECT 1;"))
    assert [source.at.path.name for source in sources] == names


@pytest.mark.parametrize(
    ("up", "down"),
    [
        ("-- +goose Up", "-- +goose Down"),
        ("-- +migrate Up", "-- +migrate Down notransaction"),
        ("-- migrate:up", "-- migrate:down transaction:false"),
        ("-- Up Migration", "-- Down Migration"),
        ("---- up migration: add", "  ---- down migration: remove"),
        ("", "-- Down Migration"),
        ("-- Up", "-- Down"),
        ("", "---- create above / drop below ----"),
        ("-- // add an index", "-- //@UNDO"),
        ("# --- !Ups", "# --- !Downs"),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_half_that_undoes_is_left_out(project, up, down, end):
    (source,) = run_of(project, {"1.sql": end.join([up, "forth;", down, "back;"]).encode()})
    assert source.text.split("\n")[1:] == ["forth;", "", ""]
    assert "#" not in source.text


@pytest.mark.parametrize(
    "text",
    [
        "-- Down Migration\nback;\n-- Up Migration\nforth;",
        "-- migrate:up\n-- migrate:down\nback;\n-- migrate:up\nforth;",
        "-- down migration is in another file\nforth;",
        "-- down\nforth;",
        "-- +goose Up\n-- up\n-- down\nforth;\n-- +goose Down\n-- up\nback;",
    ],
)
def test_markers_in_any_order_and_comments_that_look_like_them(project, text):
    (source,) = run_of(project, {"1.sql": text})
    assert "back;" not in source.text
    assert source.text.split("\n").index("forth;") == text.split("\n").index("forth;")
