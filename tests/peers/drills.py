"""Long trials of a release build. `test_faults.py` runs each briefly; for their full length, run this file:

python drills.py kills 200
python drills.py soak 15
"""

import itertools
import random
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from conftest import BINARY, DIRECT, Daemon, eventually

CUT_SHORT_BUT_INTACT = 3
MEMORY_MIB = 128
SCANS = [
    "/api/v1/range?match=cpu&from=2016-01-01&to=2016-01-01T00:30:00Z&format=csv",
    "/api/v1/range?match=cpu&fields=usage_user&to=2016-01-01T06:00:00Z&every=1h&agg=mean",
    "/api/v1/range?match=cpu&to=2016-01-01T01:00:00Z&every=1m&agg=max&by=region",
    "/api/v1/latest",
]


def loadgen(daemon: Daemon, options: str) -> subprocess.Popen[str]:
    addresses = [f"--{listener}=127.0.0.1:{daemon.ports[listener]}" for listener in ("line", "mqtt")]
    command = [str(BINARY.with_name("saltern-loadgen")), f"--url={daemon.url}", *addresses, *options.split()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def stored(daemon: Daemon) -> int:
    return int(daemon.get("/api/v1/status")["readings_stored"])


def kill_rounds(daemon: Daemon, rounds: int) -> int:
    """Kills the daemon under load, again and again on one data directory. Returns how many values it then holds."""

    def counts(label: str) -> list[int]:
        series = daemon.get("/api/v1/range", match=f"*_{label}", agg="count")["series"]
        return [count for each in series for row in each["rows"] for count in row[1:] if count]

    chance, verified = random.Random(1), {}
    protocols = itertools.cycle(["http", "tcp --close-every 50ms", "mqtt"])
    shapes = itertools.cycle(["cpu-only", "mixed", "meters", "single"])
    for number, protocol, shape in zip(range(rounds), protocols, shapes, strict=False):
        label, before = f"round{number}", stored(daemon)
        load = f"--protocol {protocol} --shape {shape} --devices 100 --late 0.05 --repeated 0.02 --duration 1m"
        generator = loadgen(daemon, f"{load} --verify --label {label} --seed {number}")
        eventually("the load arrives", lambda: stored(daemon) > before)  # noqa: B023
        time.sleep(chance.uniform(0.1, 0.6))
        daemon.kill()
        if chance.random() < 0.25:
            # Another start, on no ports, is killed while it recovers.
            silent = ["--http=off", "--line=off", "--mqtt=off", f"--data-dir={daemon.directory}", "--memory=32MiB"]
            with subprocess.Popen([BINARY, "serve", *silent], stdout=subprocess.DEVNULL) as recovery:
                time.sleep(chance.uniform(0, 0.05))
                recovery.kill()
        daemon.start()
        report = generator.communicate()[0]
        assert generator.returncode == CUT_SHORT_BUT_INTACT, f"round {number}: {report}"
        verified[label] = counts(label)
    assert {label: counts(label) for label in verified} == verified, "a later crash has changed an earlier round"
    assert daemon.get("/api/v1/status")["damage"] == []
    return sum(map(sum, verified.values()))


@dataclass
class Soak:
    readings_a_second: list[int]
    peak_mib: float
    scans: int
    series: int
    series_refused: int


def soak(daemon: Daemon, periods: int, seconds: float) -> Soak:
    """Full-speed ingest, beside scans, a reader that reads nothing, a flood of new series, and a major compaction."""
    done, flooded = threading.Event(), itertools.count()

    def repeat(work: Callable[[int], object], pause: float) -> int:
        for turn in itertools.count():
            if done.wait(pause):
                return turn
            work(turn)
        raise AssertionError

    def scan(turn: int) -> None:
        with DIRECT.open(daemon.url + SCANS[turn % len(SCANS)]) as reply:
            while reply.read(1 << 20):
                pass

    def flood(_: int) -> None:
        lines = "".join(f"flood,request={next(flooded):032x} value=1\n" for _ in range(5_000))
        status, reply = daemon.request("/write", lines.encode())
        assert status == 204 or (status == 400 and b"request" in reply and b"most values" in reply), reply

    def stall(_: int) -> None:
        with socket.create_connection(("127.0.0.1", daemon.ports["http"])) as reader:
            reader.sendall(b"GET /api/v1/range?match=cpu HTTP/1.1\r\nHost: localhost\r\n\r\n")
            done.wait(seconds)

    def compact() -> None:
        if not done.wait(periods * seconds / 4):
            daemon.post("/api/v1/compact")

    generator = loadgen(daemon, f"--devices 4000 --connections 2 --duration {periods * seconds + 5:.0f}s")
    eventually("every host has written", lambda: daemon.get("/api/v1/status")["series"] >= 4_000)
    with ThreadPoolExecutor() as pool:
        others = [pool.submit(repeat, work, pause) for work, pause in [(scan, 1), (flood, 0.2), (stall, 1)]]
        compaction, counts = pool.submit(compact), [stored(daemon)]
        try:
            for _ in range(periods):
                time.sleep(seconds)
                counts.append(stored(daemon))
        finally:
            done.set()
        scans, *_ = [other.result() for other in others]
        compaction.result()
    report = generator.communicate()[0]
    assert generator.returncode == 0, report
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())
    assert peak
    status = daemon.get("/api/v1/status")
    rates = [round((after - before) / seconds) for before, after in itertools.pairwise(counts)]
    return Soak(rates, int(peak[1]) / 1024, scans, status["series"], status["sources"]["http"]["rejected"])


if __name__ == "__main__":
    drill, length = sys.argv[1], int(sys.argv[2])
    with tempfile.TemporaryDirectory() as directory:
        subject = Daemon(Path(directory), f"--memory={MEMORY_MIB}MiB")
        try:
            print(soak(subject, length, 60) if drill == "soak" else f"{kill_rounds(subject, length)} values kept")
        finally:
            subject.kill()
