"""The Grafana dashboards' queries against the daemon and a real Prometheus, and the alert rules under promtool."""

import json
import math
import re
import subprocess
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
import yaml

from conftest import DIRECT, ROOT, Daemon, eventually, free_port
from simulation import simulate_farm, simulate_fleet

GRAFANA, PROMETHEUS = ROOT / "dashboards/grafana", ROOT / "dashboards/prometheus"


def queries(dashboard: Any, key: str) -> list[str]:
    found = [target[key] for panel in dashboard["panels"] for target in panel["targets"]]
    assert len(found) >= len(dashboard["panels"]) > 5
    return found


def interpolate(query: str, values: dict[str, str]) -> str:
    return re.sub(r"\$(\w+)", lambda variable: values[variable[1]], query)


@pytest.mark.parametrize(
    "choices",
    [
        {"measurement": "climate", "tag": "device", "device": "d3", "field": "temperature"},
        {"measurement": "mqtt", "tag": "topic", "device": "farm/barn/loft", "field": "temp"},
    ],
)
def test_every_panel_of_the_fleet_dashboard_has_data(daemon: Daemon, choices: dict[str, str]) -> None:
    simulate_fleet(daemon, devices=12, minutes=30)
    simulate_farm(daemon)
    dashboard = json.loads((GRAFANA / "fleet.json").read_text())
    source = yaml.safe_load((GRAFANA / "provisioning/datasources/saltern.yaml").read_text())["datasources"][0]
    values = {**choices, "timeFilter": "time >= now() - 6h and time <= now()", "__interval": "20s"}

    def rows(query: str) -> list[list[Any]]:
        [result] = daemon.post("/query", db=source["jsonData"]["dbName"], q=interpolate(query, values))["results"]
        assert "error" not in result, (query, result)
        return [row for series in result.get("series", []) for row in series["values"]]

    for variable in dashboard["templating"]["list"][1:]:
        assert any(choices[variable["name"]] in row for row in rows(variable["query"])), variable
    for devices in [".*", "({}|other)".format(choices["device"].replace("/", r"\/"))]:
        values["device"] = devices
        for query in queries(dashboard, "query"):
            assert any(all(row[1:]) for row in rows(query)), query
    assert rows(dashboard["panels"][0]["targets"][0]["query"])[0][1] == 1


@pytest.fixture
def prometheus(daemon: Daemon, tmp_path: Path) -> Iterator[Callable[..., Any]]:
    """Asks a Prometheus that has the shipped configuration, but for the daemon's port and a quicker pace."""
    configuration = yaml.safe_load((PROMETHEUS / "prometheus.yaml").read_text())
    configuration["rule_files"] = [str(PROMETHEUS / name) for name in configuration["rule_files"]]
    configuration["global"] = {"evaluation_interval": "1s"}
    target = {"targets": [daemon.url.removeprefix("http://")]}
    configuration["scrape_configs"][0] |= {"scrape_interval": "1s", "static_configs": [target]}
    (tmp_path / "prometheus.yaml").write_text(yaml.safe_dump(configuration))
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=prometheus.yaml", "--storage.tsdb.path=tsdb", f"--web.listen-address={address}"]

    def ask(query: str) -> Any:
        try:
            with DIRECT.open(f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}") as reply:
                return json.load(reply)["data"]["result"]
        except OSError:
            return []

    with subprocess.Popen(["prometheus", *options, "--log.level=error"], cwd=tmp_path) as process:
        try:
            yield ask
        finally:
            process.kill()


def test_every_panel_of_the_operations_dashboard_has_data(daemon: Daemon, prometheus: Callable[..., Any]) -> None:
    eventually("the daemon is scraped", lambda: prometheus("saltern_uptime_seconds"))
    instance = prometheus("saltern_uptime_seconds")[0]["metric"]["instance"]
    assert not prometheus("ALERTS{alertname!='SalternDiskFilling'}")
    simulate_fleet(daemon, devices=12, minutes=30)
    daemon.request("/write", b"weather temp=warm")
    daemon.get("/api/v1/latest")
    eventually("an alert fires", lambda: prometheus("ALERTS{alertname='SalternRejecting',source='http'}"))

    for query in queries(json.loads((GRAFANA / "operations.json").read_text()), "expr"):
        filled = interpolate(query, {"instance": instance, "__rate_interval": "5m", "__range": "3h"})

        def has_numbers(query: str = filled) -> bool:
            return any(math.isfinite(float(sample["value"][1])) for sample in prometheus(query))

        eventually(f"{filled} has data", has_numbers)
    for metric in re.findall(r"saltern_\w+", (PROMETHEUS / "alerts.yaml").read_text()):
        assert prometheus(metric), metric


def test_promtool_accepts_the_metrics_and_each_rule_fires_when_it_should(start_daemon: Callable[..., Daemon]) -> None:
    broker = start_daemon()
    daemon = start_daemon(f"--subscribe=mqtt://127.0.0.1:{broker.ports['mqtt']}")
    metrics = daemon.request("/metrics")[1]
    assert b"saltern_subscribed{broker=" in metrics
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)
    subprocess.run(["promtool", "check", "config", PROMETHEUS / "prometheus.yaml"], check=True)
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alert_cases.yaml")], check=True)
