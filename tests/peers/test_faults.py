"""The daemon on a real disk that fills up or flips a byte, and under crashes and floods."""

import contextlib
import random
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

import drills
from conftest import BINARY, Daemon, eventually

ROWS = 2_000


def noise(batch: int) -> bytes:
    """A second's readings of one sensor, which do not compress."""
    chance = random.Random(batch)
    lines = (f"noise,sensor=s{batch % 8} value={chance.random()} {batch * 10**9 + row}\n" for row in range(ROWS))
    return "".join(lines).encode()


def write(daemon: Daemon, batch: int) -> tuple[int, bytes]:
    return daemon.request("/write", noise(batch), {"precision": "ns"})


def count(daemon: Daemon, **parameters: str) -> int:
    return sum(
        row[1] for series in daemon.get("/api/v1/range", agg="count", **parameters)["series"] for row in series["rows"]
    )


def fill(daemon: Daemon, cause: bytes) -> int:
    """Writes until that is refused, and returns how many batches were taken."""
    for batch in range(100_000):
        status, reply = write(daemon, batch)
        if status != 204:
            assert status == 503 and cause in reply, reply
            return batch
    raise AssertionError("writes were never refused")


def is_ready(daemon: Daemon) -> bool:
    return daemon.request("/ready")[0] == 200


@pytest.fixture(params=["tmpfs", "ext4"])
def on_small_disk(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Daemon]:
    disk, image = tmp_path / "disk", tmp_path / "image"
    disk.mkdir()
    mount = ["-t", "tmpfs", "-o", "size=16m", "tmpfs"]
    if request.param == "ext4":
        subprocess.run(["mkfs.ext4", "-q", "-m", "0", image, "16m"], check=True, capture_output=True)
        mount = ["-o", "loop", str(image)]
    if (mounted := subprocess.run(["mount", *mount, disk], capture_output=True, text=True)).returncode:
        pytest.skip(f"cannot mount a small file system: {mounted.stderr}")
    with contextlib.ExitStack() as ending:
        ending.callback(lambda: subprocess.run(["umount", disk], check=True))
        daemon = Daemon(disk / "data")
        ending.callback(daemon.kill)
        yield daemon


def test_deleting_makes_room_on_a_disk_that_the_daemon_has_filled(on_small_disk: Daemon) -> None:
    daemon = on_small_disk
    batches = fill(daemon, b"the disk is full")
    assert count(daemon) == batches * ROWS and not is_ready(daemon)
    daemon.process.terminate()
    assert daemon.process.wait() == 0
    daemon.start()
    assert count(daemon) == batches * ROWS

    cut = batches // 4
    daemon.post("/api/v1/delete", match="*", to=f"1970-01-01T00:{cut // 60:02}:{cut % 60:02}Z")
    eventually("writes go on", lambda: write(daemon, batches)[0] == 204)
    assert count(daemon) == (batches - cut + 1) * ROWS and is_ready(daemon)


def test_reads_and_deletes_go_on_when_another_program_takes_every_byte(on_small_disk: Daemon) -> None:
    daemon, hog = on_small_disk, on_small_disk.directory.with_name("hog")
    assert all(write(daemon, batch)[0] == 204 for batch in range(8))
    with hog.open("wb", buffering=0) as file, pytest.raises(OSError, match="No space"):
        while True:
            file.write(bytes(1_024))
    eventually("the daemon notices", lambda: not is_ready(daemon))
    assert write(daemon, 8)[0] == 503
    assert daemon.post("/api/v1/delete", match="noise,sensor=s0")["readings"] == ROWS
    daemon.restart()
    assert count(daemon) == 7 * ROWS and not is_ready(daemon)

    hog.unlink()
    eventually("it is ready again", lambda: is_ready(daemon))
    assert write(daemon, 8)[0] == 204


def test_a_size_cap_refuses_writes_until_the_schema_asks_to_evict(
    start_daemon: Callable[..., Daemon], tmp_path: Path
) -> None:
    (schemas := tmp_path / "schemas").mkdir()
    daemon = start_daemon("--max-size=4MiB", f"--schemas={schemas}")
    batches = fill(daemon, b"size cap of 4.0 MiB")
    assert count(daemon) == batches * ROWS

    (schemas / "tables.toml").write_text('[[table]]\nname = "*"\nwhen_full = "evict-oldest"\n')
    eventually("writes go on", lambda: is_ready(daemon))
    assert all(write(daemon, batch)[0] == 204 for batch in range(batches, 3 * batches))
    assert daemon.get("/api/v1/status")["disk_bytes"] <= 4 << 20
    assert count(daemon, to="1970-01-01T00:00:10Z") == 0
    newest = 3 * batches - batches // 2
    assert count(daemon, **{"from": f"1970-01-01T00:{newest // 60:02}:{newest % 60:02}Z"}) == batches // 2 * ROWS


def check(daemon: Daemon, *options: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([BINARY, "check", "--data-dir", daemon.directory, *options], capture_output=True, text=True)


@pytest.mark.parametrize("kind", ["manifest", "region", "dictionary", "wal", "store"])
def test_a_flipped_byte_is_named_and_the_rest_is_served(daemon: Daemon, kind: str) -> None:
    assert daemon.request("/write", b"safe value=1 1", {"db": "other"})[0] == 204
    for batch in range(16):
        assert write(daemon, batch)[0] == 204
        if batch == 7:
            daemon.post("/api/v1/flush")
    assert "another Saltern is using it" in check(daemon).stderr
    daemon.kill()
    assert check(daemon).returncode == 0

    file = max(daemon.directory.glob(f"*.{kind}"), key=lambda file: file.stat().st_size)
    content = bytearray(file.read_bytes())
    content[len(content) // 3] ^= 0xFF
    file.write_bytes(content)
    found = check(daemon)
    assert found.returncode == 1 and f"{file.name} is damaged" in found.stdout

    daemon.start()
    assert count(daemon, table="other") == 1
    if kind == "store":
        status, reply = daemon.request("/api/v1/range", None, {"agg": "sum"})
        assert status == 500 and file.name.encode() in reply
        assert count(daemon, **{"from": "1970-01-01T00:00:08Z"}) == 8 * ROWS
    assert [damage["file"] for damage in daemon.get("/api/v1/status")["damage"]] == [file.name]
    daemon.kill()

    assert check(daemon, "--set-aside").returncode == 0
    assert check(daemon).returncode == 0
    daemon.start()
    assert count(daemon) == (15 if kind in ("wal", "store") else 16) * ROWS
    assert daemon.get("/api/v1/status")["damage"] == []


@pytest.mark.parametrize("place", [0, -1])
def test_damage_to_the_daemons_own_notes_does_not_stop_it(daemon: Daemon, place: int) -> None:
    assert daemon.request("/write", b"a line that is saved as a reject")[0] == 400
    daemon.post("/api/v1/flush")
    assert write(daemon, 0)[0] == 204
    daemon.kill()
    [file] = daemon.directory.glob("*.store")
    content = bytearray(file.read_bytes())
    content[place] ^= 0xFF
    file.write_bytes(content)

    daemon.start()
    assert [damage["file"] for damage in daemon.get("/api/v1/status")["damage"]] == [file.name]
    assert daemon.request("/write", b"another")[0] == 400
    assert count(daemon) == ROWS
    daemon.kill()

    assert check(daemon, "--set-aside").returncode == 0
    daemon.start()
    assert [reject["input"] for reject in daemon.get("/api/v1/rejects")["rejects"]] == ["another"]


def test_a_flood_of_series_is_named_and_its_room_comes_back(start_daemon: Callable[..., Daemon]) -> None:
    daemon = start_daemon("--memory=32MiB")

    def flood(table: str, numbers: range) -> tuple[int, bytes]:
        lines = "".join(f"calls,site=a,request={number} value=1\n" for number in numbers)
        return daemon.request("/write", lines.encode(), {"db": table})

    assert write(daemon, 0)[0] == 204
    assert flood("web", range(100_000))[0] == 400
    status, reply = write(daemon, 1)
    assert status == 400 and b'table \\"web\\"' in reply and b'tag \\"request\\" of measurement \\"calls\\"' in reply
    assert write(daemon, 8)[0] == 204

    daemon.post("/api/v1/delete", table="web", match="calls")
    daemon.post("/api/v1/compact")
    daemon.restart()
    assert write(daemon, 1)[0] == 204
    assert daemon.get("/api/v1/status")["series"] == 2 and count(daemon) == 3 * ROWS


def test_an_idle_daemon_writes_nothing(daemon: Daemon) -> None:
    assert write(daemon, 0)[0] == 204
    calls = "write,pwrite64,writev,fsync,fdatasync,fallocate,rename,renameat,renameat2,unlink,unlinkat,ftruncate"
    trace = ["timeout", "3", "strace", "-f", "-y", f"--trace={calls}", "-p", str(daemon.process.pid)]
    traced = subprocess.run(trace, capture_output=True, text=True).stderr
    assert "attached" in traced and str(daemon.directory) not in traced, traced


def test_kills_lose_nothing(start_daemon: Callable[..., Daemon]) -> None:
    assert drills.kill_rounds(start_daemon("--memory=64MiB"), 6) > 0


def test_memory_stays_under_its_ceiling(start_daemon: Callable[..., Daemon]) -> None:
    outcome = drills.soak(start_daemon(f"--memory={drills.MEMORY_MIB}MiB"), 2, 10)
    assert outcome.peak_mib < drills.MEMORY_MIB and outcome.series_refused > 0, outcome
