"""`saltern backup` and `saltern restore` with a real S3 server, MinIO."""

import os
import random
import signal
import subprocess
import urllib.error
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from conftest import BINARY, DIRECT, Daemon, eventually, free_port

KEY, SECRET = "saltern-test", "not-a-real-secret"


class Storage:
    """MinIO on loopback, with the bucket `plant`."""

    def __init__(self, directory: Path) -> None:
        self.bucket = directory / "plant"
        self.bucket.mkdir(parents=True)
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        settings = {
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        self.process = subprocess.Popen(
            ["minio", "server", "--quiet", "--address", address, str(directory)],
            env={"PATH": os.environ["PATH"], "HOME": str(directory.parent), **settings},
        )

    def is_ready(self) -> bool:
        try:
            with DIRECT.open(f"{self.url}/minio/health/cluster"):
                return True
        except (urllib.error.URLError, ConnectionError):
            return False

    def start(self, daemon: Daemon, *arguments: str, secret: str = SECRET) -> subprocess.Popen[str]:
        environment = {
            "SALTERN_URL": daemon.url,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": secret,
        }
        return subprocess.Popen(
            [BINARY, *arguments], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def run(self, daemon: Daemon, *arguments: str, secret: str = SECRET, status: int = 0) -> str:
        command = self.start(daemon, *arguments, secret=secret)
        output, _ = command.communicate(timeout=300)
        assert command.returncode == status, output
        return output

    def pieces(self) -> set[Path]:
        return set(self.bucket.glob("*/pieces/*/*"))


@pytest.fixture
def storage(tmp_path: Path) -> Iterator[Storage]:
    storage = Storage(tmp_path / "minio")
    try:
        eventually("MinIO serves", storage.is_ready)
        yield storage
    finally:
        storage.process.kill()
        storage.process.wait()


def write_noise(daemon: Daemon, name: str, megabytes: int) -> None:
    noise = random.Random(name)
    lines = (f'{name} text="{noise.randbytes(10_000).hex()}" {time}\n' for time in range(megabytes * 100))
    assert daemon.request("/write", "".join(lines).encode())[0] == 204


def readings(daemon: Daemon) -> int:
    return hash(daemon.request("/api/v1/range", None, {"format": "lp"}))


def test_backups_are_incremental_and_restore(
    storage: Storage, start_daemon: Callable[..., Daemon], tmp_path: Path
) -> None:
    daemon, place = start_daemon(), "s3://plant/site one"
    write_noise(daemon, "first", 6)
    assert "MiB; sent" in storage.run(daemon, "backup", place)
    first = readings(daemon)
    daemon.request("/write", b"fridge temp=4 1")
    assert storage.run(daemon, "backup", place).endswith(("KiB\n", " B\n"))

    storage.run(daemon, "restore", place, "--backup", "1", "--data-dir", str(tmp_path / "data-1"))
    assert readings(start_daemon()) == first

    daemon.post("/api/v1/delete", match="first")
    daemon.post("/api/v1/compact")
    assert "removed 2 older backups, freeing 5." in storage.run(daemon, "backup", place, "--keep", "1")
    assert len(storage.run(daemon, "backup", place, "--list").splitlines()) == 2
    storage.run(daemon, "restore", place, "--data-dir", str(tmp_path / "data-2"))
    assert readings(start_daemon()) == readings(daemon)


def test_a_killed_backup_harms_no_other(storage: Storage, daemon: Daemon) -> None:
    place = "s3://plant/site"
    write_noise(daemon, "first", 1)
    storage.run(daemon, "backup", place)
    write_noise(daemon, "second", 30)
    before, backup = storage.pieces(), storage.start(daemon, "backup", place, "--keep", "1")
    eventually("a piece has been sent", lambda: storage.pieces() - before)
    backup.kill()
    assert backup.wait() == -signal.SIGKILL
    assert "all intact" in storage.run(daemon, "restore", place, "--verify")
    storage.run(daemon, "backup", place)
    assert "all intact" in storage.run(daemon, "restore", place, "--verify")


def test_refusals_are_one_clear_line(storage: Storage, daemon: Daemon) -> None:
    wrong_secret = storage.run(daemon, "backup", "s3://plant/site", secret="mistyped-secret", status=1)
    assert "SignatureDoesNotMatch" in wrong_secret and "mistyped" not in wrong_secret and "<" not in wrong_secret
    assert "bucket does not exist" in storage.run(daemon, "backup", "s3://other/site", status=1)
    assert "no complete backup" in storage.run(daemon, "restore", "s3://plant", "--verify", status=1)
