"""A real InfluxDB 1.x on loopback, and one way to talk to it and to Saltern."""

import json
import subprocess
import urllib.error
import urllib.parse
from pathlib import Path
from typing import Any

from conftest import DIRECT, eventually, free_port

CONFIGURATION = """
reporting-enabled = false
bind-address = "127.0.0.1:{rpc}"
[meta]
dir = "{directory}/meta"
[data]
dir = "{directory}/data"
wal-dir = "{directory}/wal"
query-log-enabled = false
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{http}"
log-enabled = false
"""


class Server:
    """Whatever answers InfluxDB's HTTP API at a URL."""

    def __init__(self, url: str) -> None:
        self.url = url

    def send(self, path: str, body: str, **parameters: str) -> tuple[int, str]:
        try:
            with DIRECT.open(f"{self.url}{path}?{urllib.parse.urlencode(parameters)}", body.encode()) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as reply:
            return reply.code, reply.read().decode()

    def write(self, lines: str, **parameters: str) -> None:
        assert self.send("/write", lines, **parameters) == (204, "")

    def query(self, text: str, **parameters: str) -> list[Any]:
        """The documents of the reply: one, unless it is chunked."""
        _, reply = self.send("/query", urllib.parse.urlencode({"q": text}), **parameters)
        return [json.loads(line) for line in reply.splitlines()]


class InfluxDB(Server):
    def __init__(self, directory: Path) -> None:
        port, file = free_port(), directory / "influxdb.conf"
        super().__init__(f"http://127.0.0.1:{port}")
        file.write_text(CONFIGURATION.format(directory=directory, rpc=free_port(), http=port))
        self.process = subprocess.Popen(["influxd", "-config", str(file)], stderr=subprocess.DEVNULL)

    def wait(self) -> None:
        def answers() -> bool:
            try:
                return bool(self.query("SHOW DATABASES"))
            except OSError:
                return False

        eventually("InfluxDB answers", answers)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
