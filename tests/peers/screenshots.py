"""Photographs the console. With no argument it remakes docs/images/console.png; with a directory, it fills that with
each page, empty and full, light and dark, wide and narrow."""

import itertools
import subprocess
import sys
import tempfile
import urllib.parse
from pathlib import Path
from typing import Literal

from playwright.sync_api import Browser

from browser import chromium
from conftest import ROOT, Daemon
from simulation import loadgen, simulate_farm, simulate_fleet

PLOTS = [
    *(f"mqtt,topic=farm/{place}|temp" for place in ("greenhouse/north", "greenhouse/south", "barn/loft")),
    "mqtt,topic=farm/barn/door|door",
]
EXPLORE = "explore?" + urllib.parse.urlencode({"plot": PLOTS, "from": "-1d"}, doseq=True)
THEMES: list[Literal["light", "dark"]] = ["light", "dark"]


def photograph(
    browser: Browser, url: str, path: Path, theme: Literal["light", "dark"], width: int, height: int
) -> None:
    with browser.new_page(viewport={"width": width, "height": height}, color_scheme=theme) as page:
        page.goto(url, wait_until="networkidle")
        page.wait_for_timeout(1500)
        page.screenshot(path=path)


def photograph_all(browser: Browser, daemon: Daemon, directory: Path, state: str) -> None:
    sizes = {"wide": (1280, 860), "narrow": (390, 860)}
    for page, theme, size in itertools.product(["sensors", EXPLORE, "ingest", "storage"], THEMES, sizes):
        name = f"{page.split('?')[0]}-{state}-{theme}-{size}.png"
        photograph(browser, f"{daemon.url}/#/{page}", directory / name, theme, *sizes[size])


def main(browser: Browser, daemon: Daemon, directory: Path | None) -> None:
    if directory is None:
        simulate_farm(daemon)
        return photograph(browser, f"{daemon.url}/#/{EXPLORE}", ROOT / "docs/images/console.png", "light", 1200, 604)
    photograph_all(browser, daemon, directory, "empty")
    simulate_farm(daemon)
    simulate_fleet(daemon, devices=60, minutes=120)
    daemon.request("/write", b"weather,site=roof temp=warm")
    daemon.post("/api/v1/flush")
    live = ["--shape=meters", "--protocol=mqtt", "--devices=20", "--start=now", "--interval=1s", "--rate=20"]
    with subprocess.Popen(loadgen(daemon, *live, "--duration=5m"), stderr=subprocess.DEVNULL) as load:
        try:
            photograph_all(browser, daemon, directory, "full")
        finally:
            load.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data, chromium() as browser:
        daemon = Daemon(Path(data))
        try:
            main(browser, daemon, Path(sys.argv[1]) if sys.argv[1:] else None)
        finally:
            daemon.kill()
