"""What the tests against real programs share: a running daemon, and the outside data."""

import json
import os
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

pytest_plugins = ["mqtt_programs"]

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("SALTERN_BINARY", ROOT / "target" / "release" / "saltern"))
SHARED = Path(os.environ.get("SALTERN_SHARED", ROOT.parent / "shared"))

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def eventually(what: str, holds: Callable[[], object], seconds: float = 60) -> None:
    """Waits for something that another program does in its own time."""
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


class Daemon:
    """`saltern serve` on free loopback ports, which it keeps across restarts."""

    def __init__(self, directory: Path, *options: str) -> None:
        self.directory = directory
        self.ports = {listener: free_port() for listener in ("http", "line", "mqtt")}
        self.url = f"http://127.0.0.1:{self.ports['http']}"
        addresses = [f"--{listener}=127.0.0.1:{port}" for listener, port in self.ports.items()]
        self.command = [str(BINARY), "serve", "--data-dir", str(directory), *addresses, *options]
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout is not None
        with self.process.stdout as lines:
            assert "ready\n" in lines, "the daemon did not start"

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> None:
        self.kill()
        self.start()

    def request(
        self, path: str, body: bytes | None = None, parameters: dict[str, str] | None = None
    ) -> tuple[int, bytes]:
        """A GET, or with a body a POST. Returns the status and the reply."""
        try:
            with DIRECT.open(f"{self.url}{path}?{urllib.parse.urlencode(parameters or {})}", body) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as reply:
            return reply.code, reply.read()

    def get(self, path: str, **parameters: str) -> Any:
        status, reply = self.request(path, None, parameters)
        assert status == 200, reply
        return json.loads(reply)

    def post(self, path: str, **parameters: str) -> Any:
        status, reply = self.request(path, b"", parameters)
        assert status == 200, reply
        return json.loads(reply)


@pytest.fixture
def start_daemon(tmp_path: Path) -> Iterator[Callable[..., Daemon]]:
    """Starts daemons with the options given, and kills them after the test."""
    daemons: list[Daemon] = []

    def start(*options: str) -> Daemon:
        daemons.append(Daemon(tmp_path / f"data-{len(daemons)}", *options))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.kill()


@pytest.fixture
def daemon(start_daemon: Callable[..., Daemon]) -> Daemon:
    return start_daemon()


@pytest.fixture
def shared() -> Path:
    """The public data sets and conformance cases, which are not part of this repository."""
    if not SHARED.is_dir():
        pytest.skip(f"{SHARED} is missing; set SALTERN_SHARED")
    return SHARED
