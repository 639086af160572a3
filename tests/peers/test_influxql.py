"""The same readings and queries go to Saltern and to a real InfluxDB, and the answers must agree."""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random
from typing import Any

import pytest

from conftest import Daemon
from influx_programs import InfluxDB, Server
from influx_queries import SPAN, START, grafana_query, readings

SEED = int(os.environ.get("SALTERN_SEED", "1"))
RANGE = f"time >= {START + 1_000}s AND time < {START + SPAN // 2}s"

Pair = tuple[Server, Server]


@pytest.fixture
def pair(daemon: Daemon, tmp_path: Path) -> Iterator[Pair]:
    """Both servers with the same readings. Saltern has half of them in store files."""
    influxdb, lines = InfluxDB(tmp_path), readings(Random(SEED)).splitlines()
    try:
        influxdb.wait()
        for server in (servers := (Server(daemon.url), influxdb)):
            server.query("CREATE DATABASE d; CREATE RETENTION POLICY yearly ON d DURATION INF REPLICATION 1")
            server.write(f"cpu,host=a,region=eu load=1 {START}000000000", db="d", rp="yearly")
            server.write("\n".join(lines[::2]), db="d")
            daemon.post("/api/v1/flush")
            server.write("\n".join(lines[1::2]), db="d")
        yield servers
    finally:
        influxdb.kill()


def difference(ours: Any, theirs: Any, path: str = "") -> str | None:
    """Where two answers first differ, beyond the rounding of floats and the wording of errors."""
    parts: Iterable[str | None]
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        parts = (difference(ours[key], theirs[key], f"{path}.{key}") for key in ours if key != "error")
    elif isinstance(ours, list) and isinstance(theirs, list):
        lengths = f"{path} has {len(ours)} items, not {len(theirs)}" if len(ours) != len(theirs) else None
        pairs = enumerate(zip(ours, theirs, strict=False))
        parts = [*(difference(left, right, f"{path}[{index}]") for index, (left, right) in pairs), lengths]
    elif {type(ours), type(theirs)} in ({float}, {float, int}) and math.isclose(ours, theirs, abs_tol=1e-9):
        return None
    else:
        return None if (type(ours), ours) == (type(theirs), theirs) else f"{path} is {ours!s:.150}, not {theirs!s:.150}"
    return next(filter(None, parts), None)


def sorted_rows(reply: list[Any]) -> list[Any]:
    """InfluxDB gives the last bucket of each series' integral apart from the others, in the order of a hash table."""
    every = reply[0]["results"][0].get("series", [])
    return sorted([it["name"], *it.get("tags", {}).values(), *row] for it in every for row in it["values"])


def assert_agree(pair: Pair, queries: Iterable[str], **parameters: str) -> None:
    failures = []
    for query in queries:
        ours, theirs = (server.query(query, db="d", **parameters) for server in pair)
        if "integral" in query:
            ours, theirs = sorted_rows(ours), sorted_rows(theirs)
        if found := difference(ours, theirs):
            failures.append(f"{query}\n    {found}")
    assert not failures, f"{len(failures)} answers differ:\n" + "\n".join(failures)


def test_queries_from_grafana(pair: Pair) -> None:
    random = Random(SEED)
    assert_agree(pair, [grafana_query(random) for _ in range(1_000)], epoch="ms")


def test_queries_typed_by_hand(pair: Pair) -> None:
    lines = Path(__file__).with_name("influx_typed.txt").read_text().splitlines()
    assert_agree(pair, [line.replace("RANGE", RANGE) for line in lines if line and not line.startswith("#")])


def test_parameters_of_the_request(pair: Pair) -> None:
    queries = ["SELECT load FROM mem GROUP BY host LIMIT 7; SELECT * FROM nothing; SELECT last(load) FROM cpu"]
    for epoch in ["ns", "u", "ms", "s", "m", "h"]:
        assert_agree(pair, queries, epoch=epoch)
    for size in ["3", "7", "100"]:
        assert_agree(pair, queries, chunked="true", chunk_size=size)
    bound = ["SELECT load FROM cpu WHERE host = $host AND load > $least AND up = $up AND time < $end"]
    assert_agree(pair, bound, params='{"host": "a", "least": 50.5, "up": true, "end": "2024-10-27T01:00:00Z"}')
    ours, theirs = (server.send("/query", "q=SHOW+TAG+KEYS", db="d", pretty="true") for server in pair)
    assert ours == theirs


def test_deleting(pair: Pair) -> None:
    looks = ["SHOW MEASUREMENTS", "SHOW SERIES", "SHOW TAG KEYS", "SHOW TAG VALUES WITH KEY = host"]
    looks += ["SELECT count(load), count(value) FROM /./ GROUP BY host", "SELECT count(load) FROM yearly.cpu"]
    for change in [
        f"DELETE FROM cpu WHERE host =~ /a|b/ AND {RANGE}",
        "DELETE FROM cpu WHERE load > 5",
        "DROP SERIES FROM cpu WHERE region = 'eu'",
        "DROP SERIES WHERE host = 'b'",
        "DROP MEASUREMENT mem",
        f"DELETE WHERE time < {START + 600}s",
        'DELETE FROM "°C"',
    ]:
        assert_agree(pair, [change, *looks])
    for server in pair:
        server.write("mem,load=tag other=1 5", db="d")
    assert_agree(pair, ["SELECT * FROM mem WHERE load = 'tag'", "SHOW FIELD KEYS FROM mem"])
    assert_agree(pair, ["DROP RETENTION POLICY yearly ON d", "SHOW RETENTION POLICIES"])
    assert_agree(pair, ["DROP DATABASE d", "DROP DATABASE d", "SELECT * FROM cpu", "CREATE DATABASE d", *looks[:-1]])
