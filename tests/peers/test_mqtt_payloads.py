"""Real devices' payloads, sent to the listener and by way of Mosquitto."""

import json
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

import pytest

from conftest import ROOT, Daemon, eventually
from mqtt_programs import Mosquitto, Paho, await_ready, decode_sparkplug, encode_sparkplug, history, tally

CASES = [json.loads(line) for line in (ROOT / "tests" / "data" / "mqtt-cases.jsonl").read_text().splitlines()]
BORN = 1_741_944_413_000

Route = tuple[Daemon, int]


@pytest.fixture(params=["listener", "5", "3.1.1"])
def route(
    request: pytest.FixtureRequest, start_daemon: Callable[..., Daemon], start_mosquitto: Callable[..., Mosquitto]
) -> Route:
    """A daemon, and the port at which to publish to it: its own, or that of a broker which it subscribes to."""
    if request.param == "listener":
        daemon = start_daemon()
        return daemon, daemon.ports["mqtt"]
    broker = start_mosquitto()
    daemon = start_daemon(f"--subscribe={broker.url}?version={request.param}")
    await_ready(daemon)
    return daemon, broker.port


def deliver(daemon: Daemon, device: Paho, topic: str, payload: str | bytes) -> None:
    before = tally(daemon, "received")
    device.publish(topic, payload)
    eventually(f"{topic} is accounted for", lambda: tally(daemon, "received") > before)


def nanoseconds(text: str) -> int:
    seconds, _, fraction = text.removesuffix("Z").partition(".")
    return int(datetime.fromisoformat(f"{seconds}+00:00").timestamp()) * 10**9 + int(fraction.ljust(9, "0"))


def take_readings(daemon: Daemon) -> dict[int, dict[str, Any]]:
    """Removes all that is stored, and returns its fields by time."""
    readings: dict[int, dict[str, Any]] = {}
    for series in daemon.get("/api/v1/range", epoch="ns")["series"]:
        for moment, *values in series["rows"]:
            fields = zip(series["columns"][1:], values, strict=True)
            readings.setdefault(moment, {}).update({name: value for name, value in fields if value is not None})
    daemon.post("/api/v1/delete", match="*")
    return readings


def test_every_case(route: Route, connect: Callable[..., Paho]) -> None:
    daemon, port = route
    device = connect(port)
    for case in CASES:
        sent = time.time_ns()
        deliver(daemon, device, case["topic"], case["payload"])
        readings = take_readings(daemon)
        expected = [reading for reading in case.get("readings", [case]) if reading["values"]]
        assert len(readings) == len(expected), case["name"]
        for reading in expected:
            if reading["time"] == "arrival":
                [(moment, fields)] = readings.items()
                assert sent <= moment <= time.time_ns(), case["name"]
            else:
                fields = readings[nanoseconds(reading["time"])]
            for name, value in reading["values"].items():
                assert (fields[name], type(fields[name]) is bool) == (value, type(value) is bool), case["name"]
    assert tally(daemon, "rejected") == 0


def test_sparkplug_aliases_survive_a_restart(route: Route, connect: Callable[..., Paho]) -> None:
    daemon, port = route
    birth = encode_sparkplug(
        BORN,
        {"name": "bdSeq", "type": "UInt64", "value": 3},
        {"name": "temp", "alias": 1, "type": "Int16", "value": -5},
        {"name": "flow", "alias": 2, "type": "Double", "value": 0.1},
    )
    deliver(daemon, connect(port), "spBv1.0/plant/NBIRTH/edge", birth)
    daemon.restart()
    await_ready(daemon)

    death = encode_sparkplug(BORN, {"name": "bdSeq", "type": "UInt64", "value": 3})
    node, topic = connect(port, will=("spBv1.0/plant/NDEATH/edge", death)), "spBv1.0/plant/NDATA/edge"
    live = {"alias": 1, "type": "Int16", "value": -7}
    historical = {"alias": 2, "type": "Double", "value": 9.5, "isHistorical": True, "timestamp": BORN - 60_000}
    node.publish(topic, encode_sparkplug(BORN + 1_000, live, historical))
    node.vanish()
    eventually("the node's death is stored", lambda: history(daemon, topic, "_online")[-1] is False)
    assert (history(daemon, topic, "temp"), history(daemon, topic, "flow")) == ([-5, -7], [9.5, 0.1])


def test_sparkplug_data_without_a_birth_asks_for_one(route: Route, connect: Callable[..., Paho]) -> None:
    daemon, port = route
    node, topic = connect(port), "spBv1.0/plant/DDATA/edge/pump"
    node.subscribe("spBv1.0/plant/NCMD/edge")
    node.publish(topic, encode_sparkplug(BORN, {"alias": 4, "type": "Int64", "value": 1}))
    [command] = decode_sparkplug(node.receive()[1])["metrics"]
    assert (command["name"], command["value"]) == ("Node Control/Rebirth", True)

    node.publish("spBv1.0/plant/NBIRTH/edge", encode_sparkplug(BORN))
    birth = encode_sparkplug(BORN, {"name": "rpm", "alias": 4, "type": "Int32", "value": -1})
    node.publish("spBv1.0/plant/DBIRTH/edge/pump", birth)
    node.publish(topic, encode_sparkplug(BORN + 1_000, {"alias": 4, "type": "Int32", "value": -900}))
    eventually("the data is stored", lambda: history(daemon, topic, "rpm") == [-1, -900])
    assert tally(daemon, "rejected") == 1, "the first data, and not the request"
