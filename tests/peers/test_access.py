"""TLS, client certificates, tokens and passwords, with the clients that people use and certificates from OpenSSL."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

import influxdb
import pytest
from influxdb_client.client.influxdb_client import InfluxDBClient
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from conftest import BINARY, Daemon, eventually

PASSWORD = "correct horse: bättery"
PATIENCE = 60


class Secured:
    """A daemon with TLS on every listener, an admin, and a certificate for `meter`, as docs/security.md makes them."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        new = shlex.split("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1")
        signed = shlex.split("-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE")
        address = ["-addext", "subjectAltName=IP:127.0.0.1"]
        for name, more in [
            ("ca", ["-addext", "keyUsage=keyCertSign"]),
            ("daemon", signed + address),
            ("meter", signed),
        ]:
            self.run(*new, "-subj", f"/O=Plant/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *more)
        self.ca = str(directory / "ca.pem")
        self.root = self.run(str(BINARY), "user", "add", "root", "--admin", "*", "--data-dir", "data")
        files = [f"--tls-cert={directory}/daemon.pem", f"--tls-key={directory}/daemon.key"]
        self.daemon = Daemon(directory / "data", *files, f"--tls-client-ca={self.ca}")
        self.url = self.daemon.url.replace("http:", "https:")
        self.mqtt = ["-h", "127.0.0.1", "-p", str(self.daemon.ports["mqtt"]), "--cafile", self.ca]

    def attempt(self, *command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """No proxy of the environment comes between."""
        settings = {"PATH": os.environ["PATH"], "HOME": str(self.directory), "SSL_CERT_FILE": "ca.pem"}
        return subprocess.run(
            command, cwd=self.directory, env=settings, input=stdin, capture_output=True, text=True, timeout=PATIENCE
        )

    def run(self, *command: str, stdin: str = "") -> str:
        done = self.attempt(*command, stdin=stdin)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout.strip()

    def saltern(self, *arguments: str, stdin: str = "") -> str:
        login = ["--url", self.url, "--ca-file", self.ca, "--token", self.root]
        return self.run(str(BINARY), *arguments, *login, stdin=stdin)

    def series(self, table: str = "readings") -> set[str]:
        return {line.split()[0] for line in self.saltern("latest", "--table", table, "--format", "lp").splitlines()}


@pytest.fixture
def secured(tmp_path: Path) -> Iterator[Secured]:
    secured = Secured(tmp_path)
    yield secured
    secured.daemon.kill()


@pytest.mark.parametrize("version", ["mqttv31", "mqttv311", "mqttv5"])
def test_mosquitto_clients(secured: Secured, version: str) -> None:
    own = ["--publish", "meters/{user}/#", "--subscribe", "meters/{user}/#"]
    secured.saltern("user", "add", "meter", "--certificate", *own)
    secured.saltern("user", "add", "person", "--password", *own, stdin=PASSWORD)
    token = secured.saltern("user", "add", "device", *own)
    logins = {
        "meter": ["--cert", "meter.pem", "--key", "meter.key"],
        "person": ["-u", "person", "-P", PASSWORD],
        "device": ["-u", token],
    }
    publish = ["mosquitto_pub", *secured.mqtt, "-V", version, "-q", "1", "-r", "-m", "7"]
    subscribe = ["mosquitto_sub", *secured.mqtt, "-V", version, "-C", "1"]
    for name, login in logins.items():
        secured.run(*publish, *login, "-t", f"meters/{name}/kwh")
        assert secured.run(*subscribe, *login, "-t", f"meters/{name}/#") == "7"
        assert ("Not authorized" in secured.attempt(*publish, *login, "-t", "other").stderr) == (version == "mqttv5")
        assert "denied" in secured.attempt(*subscribe, *login, "-t", "meters/#").stderr
    assert secured.series() == {f"mqtt,topic=meters/{name}/kwh" for name in logins}

    assert "not authori" in secured.attempt(*publish, "-t", "a").stderr.lower()
    assert "bad user name" in secured.attempt(*publish, "-t", "a", "-u", "person", "-P", "x").stderr.lower()


def test_paho_over_secure_websocket_until_revoked(secured: Secured) -> None:
    client = Client(CallbackAPIVersion.VERSION2, transport="websockets")
    client.tls_set(secured.ca)
    client.username_pw_set("page", secured.saltern("user", "add", "page", "--write", "readings"))
    client.connect("127.0.0.1", secured.daemon.ports["mqtt"])
    client.loop_start()
    try:
        client.publish("page/clicks", b'{"value": 3' + b" " * 200_000 + b"}", qos=1).wait_for_publish(PATIENCE)
        assert secured.series() == {"mqtt,topic=page/clicks"}
        secured.saltern("user", "revoke", "page")
        eventually("it is disconnected", lambda: not client.is_connected())
    finally:
        client.loop_stop()


def test_influx_clients(secured: Secured) -> None:
    token = secured.saltern("user", "add", "agent", "--write", "plant")
    secured.saltern("user", "add", "person", "--password", "--read", "plant", "--write", "plant", stdin=PASSWORD)
    port = secured.daemon.ports["http"]

    with InfluxDBClient(secured.url, token, org="any", ssl_ca_cert=secured.ca, enable_gzip=True) as second:
        writer = second.write_api(SYNCHRONOUS)
        writer.write("plant", record="second v=1")
        with pytest.raises(ApiException, match="403"):
            writer.write("payroll", record="second v=1")
    wrong = InfluxDBClient(secured.url, "wrong", org="any", ssl_ca_cert=secured.ca)
    with wrong, pytest.raises(ApiException, match="401"):
        wrong.write_api(SYNCHRONOUS).write("plant", record=["second v=1"] * 500_000)

    first = influxdb.InfluxDBClient("127.0.0.1", port, "any", token, "plant", ssl=True, verify_ssl=secured.ca)
    first.create_database("plant")
    first.write_points(["first v=1"], protocol="line")

    shell = ["influx", "-ssl", "-host", "127.0.0.1", "-port", str(port), "-database", "plant", "-format", "csv"]
    person = ["-username", "person", "-password", PASSWORD]
    secured.run(*shell, *person, "-execute", "INSERT shell v=1")
    assert secured.run(*shell, *person, "-execute", "SHOW DATABASES").split() == ["name,name", "databases,plant"]
    assert "may not admin" in secured.attempt(*shell, *person, "-execute", "DROP DATABASE plant").stdout
    assert secured.attempt(*shell, "-execute", "SHOW DATABASES").returncode != 0
    assert secured.series("plant") == {"first", "second", "shell"}


def test_curl_and_openssl(secured: Secured) -> None:
    secured.saltern("user", "add", "meter", "--certificate", "--write", "readings")
    secured.saltern("user", "add", "person", "--password", "--write", "readings", stdin=PASSWORD)
    curl = ["curl", "-s", "--cacert", "ca.pem", "-o", "reply", "-w", "%{http_code}", f"{secured.url}/write"]
    assert secured.run(*curl, "-d", "nobody v=1") == "401"
    assert secured.run(*curl, "-d", "challenged v=1", "--anyauth", "-u", f"person:{PASSWORD}") == "204"
    assert secured.run(*curl, "-d", "bearer v=1", "--oauth2-bearer", secured.root, "--tls-max", "1.2") == "204"
    assert secured.run(*curl, "-d", "certified v=1", "--cert", "meter.pem", "--key", "meter.key") == "204"

    lines = ["openssl", "s_client", "-CAfile", "ca.pem", "-connect", f"127.0.0.1:{secured.daemon.ports['line']}"]
    secured.attempt(*lines, stdin="stranger v=1\n")
    secured.run(*lines, "-cert", "meter.pem", "-key", "meter.key", stdin="line v=1\n")
    eventually("the line is stored", lambda: secured.series() == {"challenged", "bearer", "certified", "line"})
