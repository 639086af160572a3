"""InfluxDB's and QuestDB's own clients, pointed at Saltern."""

import subprocess
from typing import Any

import influxdb
import pytest
from influxdb.exceptions import InfluxDBClientError
from influxdb_client.client.influxdb_client import InfluxDBClient
from influxdb_client.client.write_api import SYNCHRONOUS
from questdb.ingress import Sender, TimestampMicros, TimestampNanos

from conftest import Daemon, eventually
from influx_programs import Server

TIME = 1_729_987_200_000_000_000


def rows(daemon: Daemon, query: str, database: str) -> list[dict[str, Any]]:
    (series,) = Server(daemon.url).query(query, db=database, epoch="ns")[0]["results"][0]["series"]
    return [dict(zip(series["columns"], row, strict=True)) for row in series["values"]]


def test_the_influx_command(daemon: Daemon) -> None:
    def run(command: str) -> subprocess.CompletedProcess[str]:
        options = ["-host", "127.0.0.1", "-port", str(daemon.ports["http"]), "-database", "d", "-format", "csv"]
        return subprocess.run(["influx", *options, "-execute", command], capture_output=True, text=True)

    assert run("CREATE DATABASE d").returncode == 0
    assert run(f"INSERT air,room=hall temp=21.5 {TIME}").returncode == 0
    assert run("SELECT * FROM air").stdout == f"name,time,room,temp\nair,{TIME},hall,21.5\n"
    assert run("SHOW DATABASES").stdout == "name,name\ndatabases,d\ndatabases,readings\n"
    refused = run("SHOW USERS")
    assert refused.returncode != 0 and "SHOW USERS is not supported" in refused.stdout + refused.stderr


def test_the_library_for_version_1(daemon: Daemon) -> None:
    client = influxdb.InfluxDBClient("127.0.0.1", daemon.ports["http"], database="home_assistant")
    assert client.ping().startswith("1.")
    # Home Assistant's probes.
    assert client.write_points([])
    assert {"name": "home_assistant"} in client.query("SHOW DATABASES;").get_points()

    client.create_retention_policy("yearly", "INF", "1")
    assert [policy["name"] for policy in client.get_list_retention_policies()] == ["autogen", "yearly"]
    point = {"measurement": "°C", "tags": {"entity_id": "hall 1"}}
    client.write_points([point | {"time": TIME + step, "fields": {"value": step + 0.5}} for step in range(25)])
    assert client.get_list_measurements() == [{"name": "°C"}]
    assert client.get_list_series() == [r"°C,entity_id=hall\ 1"]
    mean = client.query('select mean(value) as value from "°C" where entity_id = $id', bind_params={"id": "hall 1"})
    assert [point["value"] for point in mean.get_points()] == [12.5]
    chunks = client.query('SELECT value FROM "°C"', chunked=True, chunk_size=10)
    assert [len(list(chunk.get_points())) for chunk in chunks] == [10, 10, 5]

    client.delete_series(measurement="°C", tags={"entity_id": "hall 1"})
    assert client.get_list_measurements() == []
    client.drop_database("home_assistant")
    with pytest.raises(InfluxDBClientError, match="database not found"):
        client.query("SELECT * FROM m")


def test_the_library_for_version_2_writes(daemon: Daemon) -> None:
    with InfluxDBClient(daemon.url, token="any", org="any", enable_gzip=True) as client:
        point = {"measurement": "kWh", "tags": {"meter": "a,b"}, "fields": {"value": 7}, "time": TIME}
        client.write_api(SYNCHRONOUS).write("Home Assistant", record=point)
    assert rows(daemon, "SELECT * FROM kWh", "Home Assistant") == [{"time": TIME, "meter": "a,b", "value": 7}]


@pytest.mark.parametrize(("scheme", "listener"), [("http", "http"), ("tcp", "line")])
def test_questdbs_library_writes(daemon: Daemon, scheme: str, listener: str) -> None:
    columns: dict[str, Any] = {
        "level": 0.1,
        "count": -3,
        "open": True,
        "note": 'a "b" \\ c',
        "seen": TimestampMicros(TIME // 1000),
    }
    with Sender.from_conf(f"{scheme}::addr=127.0.0.1:{daemon.ports[listener]};") as sender:
        sender.row("tank farm", symbols={"site": "a=b, c"}, columns=columns, at=TimestampNanos(TIME))
    eventually("the row is readable", lambda: daemon.get("/api/v1/series")["series"])
    expected = columns | {"time": TIME, "site": "a=b, c", "seen": TIME // 1000}
    assert rows(daemon, 'SELECT * FROM "tank farm"', "") == [expected]
