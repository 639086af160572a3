"""Readings for a daemon to show."""

import math
import random
import subprocess
import time

from conftest import BINARY, Daemon


def loadgen(daemon: Daemon, *options: str) -> list[str]:
    addresses = ["--url", daemon.url, *(f"--{name}=127.0.0.1:{daemon.ports[name]}" for name in ("line", "mqtt"))]
    return [str(BINARY.with_name("saltern-loadgen")), *addresses, *options]


def simulate_fleet(daemon: Daemon, devices: int, minutes: int, shape: str = "mixed") -> None:
    """A reading a minute from each device, up to now."""
    start = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60 * (minutes - 1)))
    options = [f"--shape={shape}", f"--devices={devices}", f"--readings={devices * minutes}", f"--start={start}"]
    subprocess.run(loadgen(daemon, *options, "--interval=1m"), check=True, capture_output=True)


def write(daemon: Daemon, *lines: str, table: str = "readings") -> None:
    status, reply = daemon.request("/write", "\n".join(lines).encode(), {"db": table, "precision": "s"})
    assert status == 204, reply


def simulate_farm(daemon: Daemon) -> None:
    """A day of made-up sensors, with a spike, an outage, a door, and a probe that has fallen silent."""
    chance, now, lines = random.Random(1), int(time.time()), []
    for place, base, swing in [("greenhouse/north", 21, 6), ("greenhouse/south", 23, 7.5), ("barn/loft", 14, 3)]:
        drift = 0.0
        for ago in range(0, 26 * 3600, 15):
            drift = 0.995 * drift + chance.gauss(0, 0.04)
            warmth = math.sin(2 * math.pi * (ago / 86400 + 0.12 + base / 200)) + drift / 3
            spike = 6 if place == "barn/loft" and ago == 5 * 3600 else 0
            temp, humidity = base + swing * warmth + chance.gauss(0, 0.2), 90 - base - 2 * swing * warmth
            if place != "greenhouse/south" or not 9 * 3600 < ago < 11 * 3600:
                fields = f"temp={temp + spike:.1f},humidity={humidity + chance.gauss(0, 0.8):.0f}"
                lines.append(f"mqtt,topic=farm/{place} {fields} {now - ago}")
    changes = sorted(chance.sample(range(60, 26 * 3600, 1500), 18))
    for index, ago in enumerate(changes):
        lines.append(f'mqtt,topic=farm/barn/door door="{"open" if index % 2 else "closed"}",battery=87 {now - ago}')
    for ago in range(3 * 3600, 9 * 3600, 300):
        lines.append(f"mqtt,topic=farm/field/soil moisture={31 + ago / 9000 + chance.random() / 4:.1f} {now - ago}")
    write(daemon, *lines)
