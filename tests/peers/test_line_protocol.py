"""InfluxData's conformance cases for line protocol, sent over HTTP."""

import base64
import json
from pathlib import Path
from typing import Any

from conftest import Daemon

PRECISIONS = {"1ns": "ns", "1µs": "us", "1ms": "ms", "1s": "s"}
TYPES = {"int": int, "uint": int, "float": float, "bool": bool, "string": str}

# As docs/line-protocol.md lists: InfluxDB's servers take an indented line, though its stand-alone decoder does not.
ACCEPTED_ON_PURPOSE = {b"\tm v=1"}


def typed(value: Any) -> tuple[type, Any]:
    return type(value), value


def test_the_corpus(daemon: Daemon, shared: Path) -> None:
    cases = json.loads((shared / "line-protocol" / "influx-decode-corpus.json").read_text())["decode"]
    assert len(cases) == 240
    for table, case in cases.items():
        text, precision = case["input"]["text"], PRECISIONS[case["input"]["precision"]]
        text = text.encode() if isinstance(text, str) else base64.b64decode(text["binary"])
        status, reply = daemon.request("/write", text, {"db": table, "precision": precision})
        if case["output"].get("error"):
            assert status == (204 if text in ACCEPTED_ON_PURPOSE else 400), text
            assert status == 204 or json.loads(reply)["data"][0]["error_message"], text
            continue

        assert status == 204, (text, reply)
        (point,) = case["output"]["result"]
        (series,) = daemon.get("/api/v1/range", table=table, epoch="ns")["series"]
        ((time, *values),) = series["rows"]
        fields = {
            field["key"]: typed(TYPES[kind](value))
            for field in point["fields"]
            for kind, value in field["value"].items()
        }
        assert series["measurement"] == point["name"], text
        assert series["tags"] == {tag["key"]: tag["value"] for tag in point["tags"]}, text
        assert dict(zip(series["columns"][1:], map(typed, values), strict=True)) == fields, text
        if text.split()[-1].lstrip(b"-").isdigit():
            assert time == point["time"], text
