"""Real MQTT programs for the tests to drive: Mosquitto, paho and the Sparkplug encoder."""

import getpass
import json
import queue
import socket
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import pytest
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from conftest import ROOT, Daemon, eventually, free_port

Transport = Literal["tcp", "websockets"]
PATIENCE = 60


class Mosquitto:
    """A broker on a free loopback port, which it keeps across restarts. Persistence is on."""

    def __init__(self, directory: Path, *settings: str) -> None:
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        directory.mkdir()
        self.config = directory / "mosquitto.conf"
        basics = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {directory}/",
            "allow_anonymous true",
            f"listener {self.port} 127.0.0.1",
        ]
        self.config.write_text("\n".join([*basics, *settings, ""]))
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(["mosquitto", "-c", self.config])
        eventually("Mosquitto listens", self.is_listening)

    def is_listening(self) -> bool:
        assert self.process.poll() is None, "Mosquitto has exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()


class Paho:
    """A connected paho client, whose calls wait for their acknowledgements."""

    def __init__(
        self,
        port: int,
        protocol: MQTTProtocolVersion = MQTTProtocolVersion.MQTTv311,
        transport: Transport = "tcp",
        will: tuple[str, str | bytes] | None = None,
    ) -> None:
        self.answers: queue.Queue[Any] = queue.Queue()
        self.messages: queue.Queue[MQTTMessage] = queue.Queue()
        self.client = Client(CallbackAPIVersion.VERSION2, protocol=protocol, transport=transport)
        self.client.on_connect = lambda _client, _data, _flags, code, _properties: self.answers.put(code)
        self.client.on_subscribe = lambda _client, _data, _id, codes, _properties: self.answers.put(codes[0])
        self.client.on_message = lambda _client, _data, message: self.messages.put(message)
        self.client.reconnect_delay_set(1, 1)
        if will:
            self.client.will_set(*will)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert not self.answers.get(timeout=PATIENCE).is_failure

    def publish(self, topic: str, payload: str | bytes, qos: int = 1, retain: bool = False) -> None:
        sent = self.client.publish(topic, payload, qos, retain)
        sent.wait_for_publish(PATIENCE)
        assert sent.is_published()

    def subscribe(self, topic: str) -> None:
        self.client.subscribe(topic, 1)
        assert not self.answers.get(timeout=PATIENCE).is_failure

    def receive(self) -> tuple[str, bytes, bool]:
        message = self.messages.get(timeout=PATIENCE)
        return message.topic, bytes(message.payload), bool(message.retain)

    def vanish(self) -> None:
        """Ends the connection with no DISCONNECT."""
        self.client.loop_stop()
        connection = self.client.socket()
        assert connection is not None
        connection.close()

    def close(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()


@pytest.fixture
def start_mosquitto(tmp_path: Path) -> Iterator[Callable[..., Mosquitto]]:
    """Takes lines of mosquitto.conf."""
    brokers: list[Mosquitto] = []

    def start(*settings: str) -> Mosquitto:
        brokers.append(Mosquitto(tmp_path / f"mosquitto-{len(brokers)}", *settings))
        return brokers[-1]

    yield start
    for broker in brokers:
        broker.stop()


@pytest.fixture
def connect() -> Iterator[Callable[..., Paho]]:
    """Takes the arguments of `Paho`."""
    clients: list[Paho] = []

    def start(*arguments: Any, **options: Any) -> Paho:
        clients.append(Paho(*arguments, **options))
        return clients[-1]

    yield start
    for client in clients:
        client.close()


def sparkplug(expression: str) -> bytes:
    """Evaluates JavaScript in which `codec` is the Sparkplug B codec of npm's sparkplug-payload."""
    script = f"const codec = require('sparkplug-payload').get('spBv1.0'); process.stdout.write({expression})"
    return subprocess.run(
        ["node", "-e", script], cwd=ROOT / "target" / "npm", check=True, stdout=subprocess.PIPE
    ).stdout


def encode_sparkplug(timestamp: int, *metrics: dict[str, Any]) -> bytes:
    return sparkplug(f"codec.encodePayload({json.dumps({'timestamp': timestamp, 'metrics': metrics})})")


def decode_sparkplug(payload: bytes) -> Any:
    return json.loads(sparkplug(f"JSON.stringify(codec.decodePayload(Buffer.from('{payload.hex()}', 'hex')))"))


def await_ready(daemon: Daemon) -> None:
    eventually("the daemon is ready", lambda: daemon.request("/ready")[0] == 200)


def tally(daemon: Daemon, count: str) -> int:
    """One of the counts of `received = stored + ignored + rejected`, over all sources."""
    return sum(source[count] for source in daemon.get("/api/v1/status")["sources"].values())


def history(daemon: Daemon, topic: str, field: str = "value") -> list[Any]:
    """A field's values, oldest first."""
    found = daemon.get("/api/v1/range", topic=topic, fields=field, order="asc")["series"]
    return [row[1] for series in found for row in series["rows"]]
