"""docs/openapi.yaml against its own specification, and against the daemon."""

import json
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any

import jsonschema
import openapi_spec_validator
import yaml

from conftest import DIRECT, ROOT, Daemon, eventually

SPEC = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
OPERATIONS = {path: next(iter(methods.items())) for path, methods in SPEC["paths"].items()}
NOT_NATIVE = {"/query", "/ping", "/api/v2/write", "/api/v3/write_lp", "/", "/console/"}


def resolved(part: Any) -> Any:
    return SPEC["components"][(ref := part["$ref"].split("/"))[2]][ref[3]] if "$ref" in part else part


def call(daemon: Daemon, method: str, target: str, body: bytes | None = None) -> tuple[int, str, Any]:
    """The status, the content type, and the body if that is JSON. A stream is left unread."""
    try:
        reply = DIRECT.open(urllib.request.Request(daemon.url + target, body, method=method.upper()))
    except urllib.error.HTTPError as failure:
        reply = failure
    with reply:
        kind = reply.headers.get_content_type()
        return reply.status, kind, json.load(reply) if kind == "application/json" else None


def test_it_is_valid_and_of_this_version(daemon: Daemon) -> None:
    openapi_spec_validator.validate(SPEC)
    assert SPEC["info"]["version"] == daemon.get("/api/v1/status")["version"]


def test_its_paths_and_methods_are_the_daemons(daemon: Daemon) -> None:
    routes = call(daemon, "get", "/no-such-path")[2]["error"].split("there are ")[1].split(", ")
    assert set(routes) - NOT_NATIVE == set(OPERATIONS)
    for path, (documented, _) in OPERATIONS.items():
        statuses = {method: call(daemon, method, f"{path}?x")[0] for method in ("get", "post", "put", "delete")}
        assert [method for method, status in statuses.items() if status != 405] == [documented], path


def test_its_parameters_are_those_that_the_daemon_takes(daemon: Daemon) -> None:
    needed = {"/api/v1/gaps": "&expect=1h"}
    # These take `from` or `to` only to say why they refuse them.
    refused = {"/api/v1/tail": {"from", "to"}, "/api/v1/search": {"from"}, "/api/v1/tree": {"from"}}
    for path, (method, operation) in OPERATIONS.items():
        if path != "/write" and "parameters" in operation:
            error = call(daemon, method, f"{path}?unknown{needed.get(path, '')}")[2]["error"]
            taken = set(error.split("this request takes ")[1].split(", ")) - refused.get(path, set())
            assert taken == {resolved(parameter)["name"] for parameter in operation["parameters"]}, path


def test_real_replies_fit_their_schemas(start_daemon: Callable[..., Daemon]) -> None:
    broker = f"mqtt://127.0.0.1:{start_daemon().ports['mqtt']}"
    daemon = start_daemon("--anonymous=http=read+write+admin", f"--subscribe={broker}")
    eventually("it has subscribed", lambda: daemon.request("/ready")[0] == 200)
    # Here a reply may have no member that is not described.
    schemas = {name: {**it, "additionalProperties": False} for name, it in SPEC["components"]["schemas"].items()}
    requests = [
        ("/write", 204, b'weather,site=roof temp=21.5,rain=true,sky="clear",gusts=3i\nweather,site=roof temp=1 1'),
        ("/write", 400, b"weather temp=warm"),
        *((f"/api/v1/{name}", 200, None) for name in ("flush", "compact", "latest", "series", "search", "tree")),
        *((f"/api/v1/range?format={name}", 200, None) for name in ("json", "ndjson", "csv", "lp", "parquet")),
        *((f"/api/v1/{name}", 200, None) for name in ("gaps?expect=1h", "tail", "delete?match=*&dry_run", "status")),
        *((f"/api/v1/{name}", 200, None) for name in ("rejects", "rejects/replay", "checkpoint", "whoami")),
        *((name, 200, None) for name in ("/metrics", "/health", "/ready")),
        ("/api/v1/checkpoint/piece?checkpoint=none&piece=0", 404, None),
        ("/api/v1/explain", 200, b'topic=a&payload={"b":1}'),
        ("/api/v1/explain", 200, b'topic=a&payload={"b":'),
        ("/api/v1/shell", 200, b"list"),
        ("/api/v1/users/change", 204, b'{"add":[{"name":"a","rights":{"admin":["*"]}}]}'),
        ("/api/v1/users", 200, None),
    ]
    assert {target.split("?")[0] for target, _, _ in requests} == set(OPERATIONS)
    for target, expected, body in requests:
        method, operation = OPERATIONS[target.split("?")[0]]
        status, kind, reply = call(daemon, method, target, body)
        assert status == expected, (target, reply)
        if status != 204:
            content = resolved(operation["responses"][str(status) if status < 400 else "default"])["content"]
            jsonschema.validate(reply, {**content[kind].get("schema", {}), "components": {"schemas": schemas}})
