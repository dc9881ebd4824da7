"""Reading a CSV fixture into typed columns, beside Python's own reader doing nothing else."""

import csv
from datetime import date, timedelta

from measuring import in_turns, project, report_ratio, timed, write

from gqt_engines.common import Field, file_rows

ROWS = 200_000
FIELDS = [
    *(Field("id", "int64"), Field("customer", "int32"), Field("note", "string")),
    *(Field("total", "double"), Field("paid", "bool"), Field("day", "date32[day]")),
]


def line(n):
    day = date(2020, 1, 1) + timedelta(n % 1500)
    return f"{n},{n % 5000},{f'note {n}' if n % 9 else ''},{n % 99_991 / 100},{n % 2},{day}\n"


def split(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def main():
    with project() as root:
        path = root / "t.csv"
        write(path, ",".join(f.name for f in FIELDS) + "\n" + "".join(map(line, range(ROWS))))
        ours, theirs = in_turns(
            3,
            lambda: timed(lambda: len(file_rows("t", path, FIELDS)[0])),
            lambda: timed(lambda: len(split(path)) - 1),
        )
    assert ours.result == theirs.result == ROWS
    report_ratio("A CSV file as typed columns, beside csv.reader", ours, theirs)


if __name__ == "__main__":
    main()
