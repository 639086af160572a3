"""Real data sets go in as they are, and come out the same to Python's csv module and to DuckDB."""

import csv
import math
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import duckdb
import pytest

from conftest import BINARY, Daemon

Fields = dict[str, float | str]
TIME_PARTS = ("year", "month", "day", "hour")

# Each folder's files, and the options that they take.
DATA_SETS = {
    "nab-temperature/*.csv": [],
    "nab-traffic/*.csv": [],
    "occupancy/*.txt": [],
    "beijing-air/*.csv": ["--tz", "Asia/Shanghai"],
}


def saltern(daemon: Daemon, *arguments: str | Path) -> str:
    done = subprocess.run([BINARY, *arguments, "--url", daemon.url], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def typed(cell: str) -> float | str:
    try:
        return float(cell)
    except ValueError:
        return cell


def rows_of(path: Path) -> Iterator[tuple[int, Fields]]:
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    for row in rows:
        cells = dict(zip(header, row[-len(header) :], strict=True))
        if "year" in cells:
            year, month, day, hour = (int(cells.pop(part)) for part in TIME_PARTS)
            time = datetime(year, month, day, hour, tzinfo=timezone(timedelta(hours=8)))
        else:
            time = datetime.fromisoformat(cells.pop(header[0])).replace(tzinfo=UTC)
        yield int(time.timestamp()), {name: typed(cell) for name, cell in cells.items() if cell != "NA"}


def from_the_api(daemon: Daemon, measurement: str) -> dict[int, Fields]:
    (series,) = daemon.get("/api/v1/range", match=measurement, epoch="s")["series"]
    return {row[0]: present(series["columns"][1:], row[1:]) for row in series["rows"]}


def present(names: list[str], values: list[float | str | None]) -> Fields:
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


def check_parquet(path: Path, expected: dict[int, Fields]) -> None:
    rows = duckdb.read_parquet(str(path)).select("epoch_ns(time) // 1000000000, * EXCLUDE (measurement, time)")
    assert {row[0]: present(rows.columns[1:], list(row[1:])) for row in rows.fetchall()} == expected
    for name in rows.columns[1:]:
        numbers = [value for fields in expected.values() if isinstance(value := fields.get(name), float)]
        if numbers:
            aggregates = ", ".join(f'{function}("{name}")' for function in ("count", "min", "max", "sum"))
            found = duckdb.execute(f"SELECT {aggregates} FROM read_parquet(?)", [str(path)]).fetchall()
            assert found == [(len(numbers), min(numbers), max(numbers), pytest.approx(math.fsum(numbers)))]


@pytest.mark.parametrize("pattern", DATA_SETS)
def test_a_data_set_comes_back_exactly(daemon: Daemon, shared: Path, tmp_path: Path, pattern: str) -> None:
    paths = sorted((shared / "data").glob(pattern))
    assert paths
    saltern(daemon, "import", *paths, *DATA_SETS[pattern])
    for path in paths:
        expected = dict(rows_of(path))
        assert from_the_api(daemon, path.stem) == expected
        saltern(daemon, "export", path.stem, "--output", tmp_path / "out.parquet")
        check_parquet(tmp_path / "out.parquet", expected)

    lines = saltern(daemon, "export", "--format", "lp")
    saltern(daemon, "import", *paths, *DATA_SETS[pattern])
    assert saltern(daemon, "export", "--format", "lp") == lines, "a second import changed something"
    for name in ("again.lp", "again.csv"):
        saltern(daemon, "export", "--output", tmp_path / name)
        saltern(daemon, "import", tmp_path / name, "--table", name)
        assert daemon.get("/api/v1/range", table=name) == daemon.get("/api/v1/range")


def test_duckdb_reads_every_kind_to_the_last_digit(daemon: Daemon, tmp_path: Path) -> None:
    line = 'm,site=a f=0.1,i=-9223372036854775808i,u=18446744073709551615u,b=true,s="é" 1767225600123456789'
    assert daemon.request("/write", line.encode())[0] == 204
    saltern(daemon, "export", "--output", tmp_path / "m.parquet")
    row = duckdb.read_parquet(str(tmp_path / "m.parquet")).select("site, epoch_ns(time), f, i, u, b, s").fetchall()
    assert row == [("a", 1767225600123456789, 0.1, -(2**63), 2**64 - 1, True, "é")]
