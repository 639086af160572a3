"""A real HBase on loopback, and Saltern's REST API and shell, as things that carry out an operation.

The outcome of a read is its cells, each as [row, column, timestamp, value].
"""

import base64
import dataclasses
import json
import os
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from datetime import datetime
from pathlib import Path
from typing import Any

from conftest import BINARY, DIRECT, ROOT, free_port
from hbase_operations import Column, Operation

LAUNCHER = str(ROOT / "benches" / "run-hbase.sh")
SMALL_JVM = {**os.environ, "JDK_JAVA_OPTIONS": "-Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}


class Refused(Exception):
    pass


class HBase:
    def __init__(self, home: Path) -> None:
        with (home / "log").open("w") as log:
            server = [LAUNCHER, "server", str(home), *(str(free_port()) for _ in range(3))]
            self.server = subprocess.Popen(server, env=SMALL_JVM, stdout=log, stderr=log)
        self.connect(home)

    def connect(self, home: Path) -> None:
        client = [LAUNCHER, "client", str(home), str(Path(__file__).with_name("HBaseClient.java"))]
        self.client = subprocess.Popen(
            client, env=SMALL_JVM, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )

    def run(self, operation: Operation) -> Any:
        assert self.client.stdin and self.client.stdout
        print(json.dumps(dataclasses.asdict(operation)), file=self.client.stdin, flush=True)
        outcome = json.loads(self.client.stdout.readline())
        if isinstance(outcome, dict):
            raise Refused(outcome["refused"])
        return outcome

    def kill(self) -> None:
        for process in (self.client, self.server):
            process.kill()
            process.wait()


def encoded(text: object) -> str:
    return base64.b64encode(str(text).encode("latin-1")).decode()


def decoded(text: str) -> str:
    return base64.b64decode(text).decode("latin-1")


def escaped(text: object) -> str:
    return urllib.parse.quote(str(text), safe="", encoding="latin-1")


class Rest:
    def __init__(self, port: int) -> None:
        self.url = f"http://127.0.0.1:{port}"

    def can_run(self, it: Operation) -> bool:
        return it.kind not in ("flush", "compact", "split") and not it.exact

    def send(self, method: str, path: str, body: object = None, **parameters: object) -> tuple[int, Any]:
        given = {name: value for name, value in parameters.items() if value is not None}
        url = f"{self.url}/{path}?{urllib.parse.urlencode(given, doseq=True, encoding='latin-1')}"
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        try:
            with DIRECT.open(urllib.request.Request(url, data, headers, method=method)) as reply:
                return reply.status, json.loads(reply.read() or "{}")
        except urllib.error.HTTPError as reply:
            assert reply.code in (304, 400, 404), reply.read()
            if reply.code == 400:
                raise Refused(reply.read()) from None
            return reply.code, {}

    def run(self, it: Operation) -> Any:
        row = f"{it.table}/{escaped(it.row)}/{','.join(map(escaped, it.columns))}"
        start, end = it.times or (None, None)
        match it.kind:
            case "create":
                families = [{"name": name, "VERSIONS": str(versions)} for name, versions in it.families.items()]
                assert self.send("PUT", f"{it.table}/schema", {"ColumnSchema": families})[0] == 201
            case "put" | "append":
                assert self.write(it, it.columns, None if it.kind == "put" else "append")[0] == 200
            case "check":
                expected = dataclasses.replace(it.columns[0], value=it.expected)
                return self.write(it, [*it.columns, expected], "put")[0] == 200
            case "increment":
                reply = self.write(it, [dataclasses.replace(it.columns[0], value=str(it.amount))], "increment")
                return int.from_bytes(self.cells(reply[1])[0][3].encode("latin-1"), signed=True)
            case "delete":
                assert self.send("DELETE", f"{row}/{it.timestamp or ''}")[0] == 200
            case "get":
                times = f"/{start},{end}" if it.times else ""
                return self.cells(self.send("GET", row + times, v=it.versions, filter=it.filter)[1])
            case "scan":
                options = {"startrow": it.start, "endrow": it.stop, "reversed": str(it.reversed).lower()}
                _, reply = self.send(
                    "GET",
                    f"{it.table}/{escaped(it.prefix or '')}*",
                    column=[str(column) for column in it.columns],
                    starttime=start,
                    endtime=end,
                    maxversions=it.versions,
                    limit=it.limit or None,
                    filter=it.filter,
                    **options,
                )
                return self.cells(reply)

    def write(self, it: Operation, columns: list[Column], check: str | None) -> tuple[int, Any]:
        cells = [
            {"column": encoded(column), "timestamp": it.timestamp, "$": encoded(column.value)} for column in columns
        ]
        body = {"Row": [{"key": encoded(it.row), "Cell": cells}]}
        return self.send("PUT", f"{it.table}/{escaped(it.row)}", body, check=check)

    def cells(self, cell_set: Any) -> list[Any]:
        return [
            [decoded(row["key"]), decoded(cell["column"]), cell["timestamp"], decoded(cell["$"])]
            for row in cell_set.get("Row", [])
            for cell in row["Cell"]
        ]


def literal(value: object) -> str:
    """As the shell's syntax has it."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, int):
        return str(value).lower()
    return '"' + "".join(f"\\x{ord(character):02X}" for character in str(value)) + '"'


def unescaped(text: str) -> str:
    return re.sub(r"\\x(..)", lambda escape: chr(int(escape[1], 16)), text)


class Shell:
    def __init__(self, url: str) -> None:
        self.command = [str(BINARY), "shell", "--url", url]

    def can_run(self, it: Operation) -> bool:
        return it.kind not in ("put", "append", "check", "create")

    def run(self, it: Operation) -> Any:
        column, timestamp = it.columns[0] if it.columns else "", [it.timestamp] if it.timestamp else []
        match it.kind:
            case "flush" | "compact":
                self.send("flush" if it.kind == "flush" else "major_compact", it.table)
            case "split":
                self.send("split", it.table, it.row)
            case "delete":
                self.send("delete" if it.exact else "deleteall", it.table, it.row, column, *timestamp)
            case "increment":
                return int(self.send("incr", it.table, it.row, column, it.amount).split()[3])
            case "get":
                lines = self.send("get", it.table, it.row, **self.options(it))
                found = re.findall(r"^ (\S+) timestamp=(\S+), value=(.*)$", lines, re.MULTILINE)
                return [[it.row, *self.cell(*parts)] for parts in found]
            case "scan":
                rows = {"STARTROW": it.start, "STOPROW": it.stop, "ROWPREFIXFILTER": it.prefix}
                lines = self.send("scan", it.table, **rows, REVERSED=it.reversed, LIMIT=it.limit, **self.options(it))
                found = re.findall(r"^ (.*) column=(\S+), timestamp=(\S+), value=(.*)$", lines, re.MULTILINE)
                return [[unescaped(row), *self.cell(*parts)] for row, *parts in found]

    def options(self, it: Operation) -> dict[str, object]:
        return {"COLUMNS": it.columns, "TIMERANGE": it.times, "VERSIONS": it.versions, "FILTER": it.filter}

    def cell(self, column: str, time: str, value: str) -> list[Any]:
        return [unescaped(column), round(datetime.fromisoformat(f"{time}Z").timestamp() * 1000), unescaped(value)]

    def send(self, command: str, *arguments: object, **options: object) -> str:
        pairs = ", ".join(f"{name} => {literal(value)}" for name, value in options.items() if value)
        line = f"{command} {', '.join(map(literal, arguments))}" + (f", {{{pairs}}}" if pairs else "")
        done = subprocess.run(self.command, input=line, env={"TZ": "UTC"}, capture_output=True, text=True)
        if done.returncode != 0:
            raise Refused(done.stdout + done.stderr)
        return done.stdout
