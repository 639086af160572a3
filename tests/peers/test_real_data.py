"""Public sets of measured data go in by each of the three ways, through real clients, and come back exactly."""

import csv
import socket
import subprocess
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import pytest
from influxdb_client.client.influxdb_client import InfluxDBClient
from influxdb_client.client.write_api import SYNCHRONOUS

from conftest import Daemon

Value = int | float | str
Reading = tuple[int, dict[str, Value]]


def value(cell: str) -> Value:
    for number in (int, float):
        try:
            return number(cell)
        except ValueError:
            pass
    return cell


def readings(path: Path) -> Iterator[Reading]:
    header, *rows = csv.reader(path.read_text().splitlines())
    for row in rows:
        cells = dict(zip(header, row[-len(header) :], strict=True))
        if "year" in cells:
            year, month, day, hour = (int(cells.pop(part)) for part in ("year", "month", "day", "hour"))
            time = datetime(year, month, day, hour)
        else:
            time = datetime.fromisoformat(cells.pop(header[0]))
        fields = {name: value(cell) for name, cell in cells.items() if cell != "NA"}
        yield int(time.replace(tzinfo=UTC).timestamp()) * 10**9, fields


def line(name: str, time: int, fields: dict[str, Value]) -> str:
    spelling = {int: "{}i", float: "{!r}", str: '"{}"'}
    values = ",".join(f"{field}={spelling[type(it)].format(it)}" for field, it in fields.items())
    return f"data,file={name} {values} {time}\n"


def by_tcp(daemon: Daemon, lines: list[str]) -> None:
    with socket.create_connection(("127.0.0.1", daemon.ports["line"])) as connection:
        connection.sendall("".join(lines).encode())
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""


def by_curl(daemon: Daemon, lines: list[str]) -> None:
    command = ["curl", "-sS", "--fail-with-body", "--noproxy", "*", "-X", "POST", "-T", "-", f"{daemon.url}/write"]
    subprocess.run(command, input="".join(lines), text=True, check=True)


def by_influxdb_client(daemon: Daemon, lines: list[str]) -> None:
    with InfluxDBClient(daemon.url, token="unused", org="unused", enable_gzip=True) as client:
        client.write_api(SYNCHRONOUS).write("readings", record=[line.strip() for line in lines])


def by_mosquitto_pub(daemon: Daemon, lines: list[str]) -> None:
    command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(daemon.ports["mqtt"]), "-q", "1", "-t", "data", "-l"]
    # It stops once the packet id of its last line is acknowledged, so those ids must not wrap.
    for start in range(0, len(lines), 60_000):
        subprocess.run(command, input="".join(lines[start : start + 60_000]), text=True, check=True)


@pytest.mark.parametrize("send", [by_tcp, by_curl, by_influxdb_client, by_mosquitto_pub])
def test_every_set_reads_back_exactly(daemon: Daemon, shared: Path, send: Callable[[Daemon, list[str]], None]) -> None:
    paths = [*shared.glob("data/*/*.csv"), *shared.glob("data/occupancy/*.txt")]
    assert len(paths) == 14
    sets = {path.stem: list(readings(path)) for path in paths}
    lines = [line(name, *reading) for name, readings in sets.items() for reading in readings]
    # Where a time comes twice the later row wins. repr tells 3 from 3.0, and every bit of a float.
    expected = {name: {time: repr(sorted(row.items())) for time, row in rows} for name, rows in sets.items()}

    def check(state: str) -> None:
        stored = {}
        for series in daemon.get("/api/v1/range", epoch="ns")["series"]:
            names = series["columns"][1:]
            stored[series["tags"]["file"]] = {
                time: repr([field for field in zip(names, values, strict=True) if field[1] is not None])
                for time, *values in series["rows"]
            }
        assert [name for name in expected if stored.get(name) != expected[name]] == [], state

    send(daemon, lines)
    assert daemon.get("/api/v1/status")["readings_stored"] == len(lines)
    check("before a flush")
    daemon.restart()
    check("replayed from the log after kill -9")
    daemon.post("/api/v1/flush")
    check("after a flush")
    daemon.post("/api/v1/compact")
    check("after compaction")
    daemon.restart()
    check("from store files after kill -9")
