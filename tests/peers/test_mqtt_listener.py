"""The listener, with paho and Mosquitto's clients on each protocol version."""

import resource
import socket
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pytest
from paho.mqtt.enums import MQTTProtocolVersion

from conftest import Daemon, eventually
from mqtt_programs import PATIENCE, Mosquitto, Paho, Transport, history


@pytest.mark.parametrize("transport", ["tcp", "websockets"])
@pytest.mark.parametrize("protocol", list(MQTTProtocolVersion), ids=lambda protocol: protocol.name)
def test_paho(
    daemon: Daemon, connect: Callable[..., Paho], protocol: MQTTProtocolVersion, transport: Transport
) -> None:
    device = connect(daemon.ports["mqtt"], protocol, transport, will=("barn/state", "offline"))
    watcher = connect(daemon.ports["mqtt"], protocol, transport)
    device.publish("barn/state", "online", retain=True)
    watcher.subscribe("barn/#")
    assert watcher.receive() == ("barn/state", b"online", True)

    for qos in (0, 1, 2):
        device.publish("barn/temp", str(qos), qos)
        assert watcher.receive() == ("barn/temp", str(qos).encode(), False)
    large = b'{"value": 3' + b" " * 200_000 + b"}"
    device.publish("barn/temp", large)
    assert watcher.receive() == ("barn/temp", large, False)

    device.vanish()
    assert watcher.receive() == ("barn/state", b"offline", False)
    eventually("the will is stored", lambda: history(daemon, "barn/state") == ["online", "offline"])
    daemon.restart()
    assert history(daemon, "barn/temp") == [0, 1, 2, 3]


@pytest.mark.parametrize("version", ["mqttv31", "mqttv311", "mqttv5"])
def test_mosquitto_clients(daemon: Daemon, version: str) -> None:
    common = ["-h", "127.0.0.1", "-p", str(daemon.ports["mqtt"]), "-V", version]

    def publish(*arguments: str, lines: str = "") -> None:
        subprocess.run(["mosquitto_pub", *common, *arguments], input=lines, text=True, check=True, timeout=PATIENCE)

    publish("-t", "shed/door", "-m", "open", "-r", "-q", "1")
    watch = ["mosquitto_sub", *common, "-t", "shed/+", "-q", "2", "-v", "-C", "301", "-W", str(PATIENCE)]
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as watcher:
        assert watcher.stdout is not None
        assert watcher.stdout.readline() == "shed/door open\n"
        for qos in (0, 1, 2):
            publish("-t", f"shed/{qos}", "-q", str(qos), "-l", lines="".join(f"{n}\n" for n in range(100)))
        assert watcher.stdout.readlines() == [f"shed/{qos} {n}\n" for qos in (0, 1, 2) for n in range(100)]
    assert [history(daemon, f"shed/{qos}") for qos in (0, 1, 2)] == [list(range(100))] * 3


def test_a_mosquitto_bridge(
    daemon: Daemon, start_mosquitto: Callable[..., Mosquitto], connect: Callable[..., Paho]
) -> None:
    address = f"address 127.0.0.1:{daemon.ports['mqtt']}"
    broker = start_mosquitto("connection saltern", address, "topic site/# out 2", "restart_timeout 1")
    connect(broker.port).publish("site/power", "230", qos=2, retain=True)
    eventually("it has crossed the bridge", lambda: history(daemon, "site/power")[:1] == [230])


def test_idle_connections_are_cheap(start_daemon: Callable[..., Daemon]) -> None:
    count, (_, most_files) = 10_000, resource.getrlimit(resource.RLIMIT_NOFILE)
    if most_files < count + 100:
        pytest.skip("too few file descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    daemon = start_daemon("--memory=256MiB")

    def resident_bytes() -> int:
        return int(Path(f"/proc/{daemon.process.pid}/statm").read_text().split()[1]) * resource.getpagesize()

    before = resident_bytes()
    with ExitStack() as sockets:
        for _ in range(count):
            client = sockets.enter_context(socket.create_connection(("127.0.0.1", daemon.ports["mqtt"]), PATIENCE))
            client.sendall(b"\x10\x0c\0\x04MQTT\x04\x02\x01\0\0\0" + b"\x30\x04\0\x01t1")
            assert client.recv(4) == b"\x20\x02\0\0"
        assert daemon.get("/api/v1/status")["mqtt"]["connections"] == count
        each = (resident_bytes() - before) // count
        print(f"{each} bytes a connection")
        assert each < 6 * 1024
