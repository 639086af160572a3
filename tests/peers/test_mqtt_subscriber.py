"""The subscriber, against Mosquitto."""

import json
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path

import pytest

from conftest import Daemon, eventually
from mqtt_programs import PATIENCE, Mosquitto, Paho, await_ready, history, tally

StartDaemon = Callable[..., Daemon]
StartMosquitto = Callable[..., Mosquitto]
Connect = Callable[..., Paho]

each_version = pytest.mark.parametrize("version", ["5", "3.1.1"])


def await_problem(daemon: Daemon, part: str) -> None:
    eventually(f"/ready says {part}", lambda: part.encode() in daemon.request("/ready")[1])
    assert daemon.request("/ready")[0] == 503


@each_version
def test_kills_and_broker_restarts_lose_and_repeat_nothing(
    start_daemon: StartDaemon, start_mosquitto: StartMosquitto, version: str
) -> None:
    total, chunk, first_time = 100_000, 5_000, 1_741_944_413_000
    broker = start_mosquitto(f"max_queued_messages {2 * total}")
    daemon = start_daemon(f"--subscribe={broker.url}?version={version}")
    await_ready(daemon)

    def publish(start: int) -> None:
        """Sends a chunk until the broker has acknowledged all of it."""
        lines = "".join(json.dumps({"ts": first_time + n, "n": n}) + "\n" for n in range(start, start + chunk))
        command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(broker.port), "-t", "meter", "-q", "1", "-l"]
        subprocess.run(command, input=lines, text=True, check=True, timeout=PATIENCE)

    for index, start in enumerate(range(0, total, chunk)):
        if index % 4 == 1:
            # In the middle of the flow, with messages unacknowledged.
            stored = tally(daemon, "stored")
            publisher = threading.Thread(target=publish, args=[start])
            publisher.start()
            while tally(daemon, "stored") == stored and publisher.is_alive():
                pass
            daemon.kill()
            publisher.join()
        else:
            publish(start)
        if index % 4 == 2:
            # With a backlog, first while the daemon is dead and then while it is taking that backlog.
            broker.stop()
            broker.start()
            daemon.start()
            eventually("the backlog flows", lambda: tally(daemon, "stored"))
            broker.stop()
            broker.start()

    def newest() -> list[object]:
        return [series["rows"][0][1] for series in daemon.get("/api/v1/latest", fields="n")["series"]]

    eventually("the last is stored", lambda: newest() == [total - 1])
    daemon.restart()
    assert history(daemon, "meter", "n") == list(range(total))


@each_version
def test_a_retained_replay_is_no_fresh_reading(
    start_daemon: StartDaemon, start_mosquitto: StartMosquitto, connect: Connect, version: str
) -> None:
    broker = start_mosquitto()
    device = connect(broker.port)
    device.publish("t", "1", retain=True)
    daemon = start_daemon(f"--subscribe={broker.url}?version={version}")
    await_ready(daemon)
    device.publish("t", "2", retain=True)
    eventually("the live one is stored", lambda: history(daemon, "t"))
    daemon.process.terminate()
    assert daemon.process.wait() == 0
    device.publish("t", "3", retain=True)
    daemon.start()
    await_ready(daemon)
    device.publish("t", "4")
    eventually("the last is stored", lambda: 4 in history(daemon, "t"))
    assert history(daemon, "t") == [2, 3, 4]


@each_version
def test_a_large_message_is_rejected_and_the_next_is_stored(
    start_daemon: StartDaemon, start_mosquitto: StartMosquitto, connect: Connect, version: str
) -> None:
    broker = start_mosquitto()
    daemon = start_daemon(f"--subscribe={broker.url}?version={version}", "--memory=32MiB")
    await_ready(daemon)
    device = connect(broker.port)
    for payload in (b"\xff" * 5_000_000, b'{"value": 1' + b" " * 500_000 + b"}"):
        device.publish("t", payload)
    eventually("the second is stored", lambda: history(daemon, "t") == [1])
    [reject] = daemon.get("/api/v1/rejects")["rejects"]
    assert (reject["source"], reject["topic"], "too large" in reject["reason"]) == (broker.url, "t", True)
    assert daemon.get("/api/v1/status")["subscriptions"][0]["connects"] == 1


@each_version
def test_a_removed_filter_is_unsubscribed(
    start_daemon: StartDaemon, start_mosquitto: StartMosquitto, connect: Connect, version: str
) -> None:
    broker = start_mosquitto()
    daemon = start_daemon(f"--subscribe={broker.url}?version={version}", "--topic=old/#")
    await_ready(daemon)
    daemon.command[-1] = "--topic=new/#"
    daemon.restart()
    await_ready(daemon)
    device = connect(broker.port)
    for value, topic in enumerate(["new/t", "old/t", "new/t"]):
        device.publish(topic, str(value))
    eventually("the last is stored", lambda: history(daemon, "new/t") == [0, 2])
    assert history(daemon, "old/t") == []


def test_several_brokers_and_one_that_is_down(
    start_daemon: StartDaemon, start_mosquitto: StartMosquitto, connect: Connect
) -> None:
    up, down = start_mosquitto(), start_mosquitto()
    down.stop()
    daemon = start_daemon(f"--subscribe={up.url}", f"--subscribe={down.url}")
    await_problem(daemon, f"not subscribed to {down.url}: Connection refused")
    down.start()
    await_ready(daemon)
    for value, broker in enumerate([up, down]):
        connect(broker.port).publish("t", str(value))
    eventually("both are stored", lambda: sorted(history(daemon, "t")) == [0, 1])
    sources = daemon.get("/api/v1/status")["sources"]
    assert [sources[broker.url]["stored"] for broker in (up, down)] == [1, 1]


def test_a_shared_subscription_splits_the_messages(
    start_daemon: StartDaemon, start_mosquitto: StartMosquitto, connect: Connect
) -> None:
    broker = start_mosquitto()
    daemons = [start_daemon(f"--subscribe={broker.url}", "--topic=$share/salterns/#") for _ in range(2)]
    for daemon in daemons:
        await_ready(daemon)
    device = connect(broker.port)
    for value in range(20):
        device.publish("t", str(value))
    eventually("all are stored", lambda: sum(tally(daemon, "stored") for daemon in daemons) == 20)
    first, second = (history(daemon, "t") for daemon in daemons)
    assert first and second and sorted(first + second) == list(range(20))


def test_passwords_work_and_are_never_shown(
    start_daemon: StartDaemon,
    start_mosquitto: StartMosquitto,
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
    capfd: pytest.CaptureFixture[str],
) -> None:
    users, secret = tmp_path / "users", tmp_path / "secret"
    subprocess.run(["mosquitto_passwd", "-c", "-b", users, "reader", "hunter2"], check=True)
    broker = start_mosquitto("allow_anonymous false", f"password_file {users}")
    address = f"127.0.0.1:{broker.port}"
    monkeypatch.setenv("BROKER_PASSWORD", "hunter2")
    secret.write_text("hunter1\n")
    daemon = start_daemon(
        f"--subscribe=mqtt://reader@{address}?password-file={secret}",
        f"--subscribe=mqtt://reader@{address}?password-env=BROKER_PASSWORD&client-id=second",
        f"--subscribe=mqtt://reader:hunter2@{address}?client-id=third&version=3.1.1",
    )
    await_problem(daemon, "refused the connection (NotAuthorized)")
    secret.write_text("hunter2\n")
    await_ready(daemon)
    shown = [daemon.request(path)[1].decode() for path in ("/api/v1/status", "/metrics")]
    assert "hunter" not in "".join([*shown, *capfd.readouterr()])


def make_certificate(directory: Path, name: str, *arguments: str) -> None:
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run([*command, *files, *arguments], cwd=directory, check=True, capture_output=True)


def test_tls_with_a_client_certificate(
    start_daemon: StartDaemon, start_mosquitto: StartMosquitto, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    leaf = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    make_certificate(tmp_path, "ca")
    make_certificate(tmp_path, "stranger")
    make_certificate(tmp_path, "broker", *leaf, "-addext", "subjectAltName=IP:127.0.0.1")
    make_certificate(tmp_path, "client", *leaf)
    broker = start_mosquitto("cafile ca.pem", "certfile broker.pem", "keyfile broker.key", "require_certificate true")
    url, identity = f"mqtts://127.0.0.1:{broker.port}", "cert-file=client.pem&key-file=client.key"

    await_problem(start_daemon(f"--subscribe={url}?ca-file=stranger.pem&{identity}"), "UnknownIssuer")
    await_problem(start_daemon(f"--subscribe=mqtts://localhost:{broker.port}?ca-file=ca.pem"), "not valid for name")
    with_ca_file = start_daemon(f"--subscribe={url}?ca-file=ca.pem&{identity}")
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    with_system_roots = start_daemon(f"--subscribe={url}?{identity}")
    await_ready(with_ca_file)
    await_ready(with_system_roots)

    client = ["-h", "127.0.0.1", "-p", str(broker.port), "--cafile", "ca.pem", "--cert", "client.pem"]
    payload = '{"value": 1' + " " * 100_000 + "}"
    subprocess.run(["mosquitto_pub", *client, "--key", "client.key", "-q", "1", "-t", "t", "-m", payload], check=True)
    eventually("both have it", lambda: history(with_ca_file, "t") == history(with_system_roots, "t") == [1])
