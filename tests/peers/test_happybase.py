"""happybase against the Thrift listener: its own tests, and what those leave out."""

import os
import subprocess
import sys
import tarfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import happybase
import pytest
from Hbase_thrift import AlreadyExists, IllegalArgument, IOError, Mutation, TAppend, TIncrement

from conftest import ROOT, Daemon, free_port

# The published copy of the tests uses a name that it never defines, and passes the port as a string.
MENDING = """
import pytest

def pytest_collection_modifyitems(items):
    module = items[0].module
    module.assert_raises = pytest.raises
    module.connection_kwargs["port"] = int(module.HAPPYBASE_PORT)
"""


@pytest.fixture
def port(start_daemon: Callable[..., Daemon]) -> int:
    port = free_port()
    start_daemon(f"--thrift=127.0.0.1:{port}")
    return port


@pytest.fixture(scope="session")
def their_tests() -> bytes:
    """tests/test_api.py, from the source package of the version that is installed."""
    name = f"happybase-{version('happybase')}"
    archive = ROOT / "target" / "happybase" / f"{name}.tar.gz"
    if not archive.exists():
        download = ["download", "--quiet", "--no-deps", "--no-binary=happybase", f"--dest={archive.parent}"]
        subprocess.run([sys.executable, "-m", "pip", *download, name.replace("-", "==")], check=True)
    with tarfile.open(archive) as files:
        file = files.extractfile(f"{name}/tests/test_api.py")
        assert file is not None
        return file.read()


@pytest.mark.parametrize(("transport", "compat"), [("buffered", "0.98"), ("framed", "0.98"), ("buffered", "0.90")])
def test_its_own_tests_pass(port: int, their_tests: bytes, tmp_path: Path, transport: str, compat: str) -> None:
    (tmp_path / "test_api.py").write_bytes(their_tests)
    (tmp_path / "conftest.py").write_text(MENDING)
    settings = {"HOST": "127.0.0.1", "PORT": str(port), "TRANSPORT": transport, "COMPAT": compat}
    environment = os.environ | {f"HAPPYBASE_{name}": value for name, value in settings.items()}
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error::pytest.PytestUnhandledThreadExceptionWarning"]
    # This one uses a filter even where happybase itself refuses to send one.
    command += ["--deselect=test_api.py::test_scan_filter_and_batch_size"] * (compat == "0.90")
    run = subprocess.run([*command, "test_api.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    assert f"{24 if compat == '0.90' else 25} passed" in run.stdout


@pytest.mark.parametrize("transport", ["buffered", "framed"])
@pytest.mark.parametrize("protocol", ["binary", "compact"])
def test_each_encoding_carries_every_kind_of_value(port: int, transport: str, protocol: str) -> None:
    connection = happybase.Connection("127.0.0.1", port, transport=transport, protocol=protocol)
    options = {"max_versions": 2, "time_to_live": 86400, "compression": "GZ", "block_cache_enabled": True}
    connection.create_table("t", {"a": options | {"bloom_filter_type": "ROW"}, "b": {}})
    table, client = connection.table("t"), connection.client
    assert options.items() | {("compression", b"ZSTD")} >= {(name, table.families()[b"a"][name]) for name in options}
    assert table.families()[b"b"]["time_to_live"] == 2**31 - 1
    assert [(region["start_key"], region["port"]) for region in table.regions()] == [(b"", port)]
    assert connection.is_table_enabled("t") is True

    row = {b"a:%03d" % number: bytes([number]) * number for number in range(200)}
    table.put(b"\x00\xff", row)
    assert table.row(b"\x00\xff") == row
    assert list(next(table.scan(sorted_columns=True))[1].items()) == list(row.items())
    assert [len(piece) for _, piece in table.scan(scan_batching=150, batch_size=1)] == [150, 50]
    assert list(table.scan(filter="ValueFilter(=, 'binary:\x02\x02')")) == [(b"\x00\xff", {b"a:002": b"\x02\x02"})]
    assert table.counter_inc(b"n", b"b:n", -(2**62)) == -(2**62)

    client.incrementRows([TIncrement(b"t", b"n", b"b:n", 2**61)] * 2)
    assert table.counter_get(b"n", b"b:n") == 0
    assert [cell.value for cell in client.append(TAppend(b"t", b"s", [b"b:s"] * 2, [b"x", b"y"]))] == [b"x", b"xy"]
    put = Mutation(column=b"b:s", value=b"z")
    assert [client.checkAndPut(b"t", b"s", b"b:s", b"xy", put, {}) for _ in range(2)] == [True, False]
    client.deleteAllRow(b"t", b"s", {})
    assert table.row(b"s") == {}


def test_mistakes_are_named_and_leave_the_connection_usable(port: int) -> None:
    connection = happybase.Connection("127.0.0.1", port)
    connection.create_table("t", {"f": {}})
    table, put = connection.table("t"), Mutation(column=b"f:q", value=b"v")
    table.put(b"r", {b"f:q": b"text"})
    mistakes: list[tuple[Callable[[], Any], Any, bytes]] = [
        (lambda: connection.create_table("t", {"f": {}}), AlreadyExists, b"already in use"),
        (lambda: connection.create_table("_t", {"f": {}}), IllegalArgument, b"reserved"),
        (lambda: connection.delete_table("t"), IOError, b"TableNotDisabledException"),
        (lambda: connection.table("none").row(b"r"), IOError, b"TableNotFoundException"),
        (lambda: connection.table("_notes").row(b"r"), IOError, b"TableNotFoundException"),
        (lambda: table.put(b"r", {b"f:q": b"lost", b"g:q": b"v"}), IOError, b"NoSuchColumnFamilyException"),
        (lambda: table.put(b"", {b"f:q": b"v"}), IllegalArgument, b"empty"),
        (lambda: table.counter_inc(b"r", b"f:q"), IllegalArgument, b"4 bytes wide"),
        (lambda: list(table.scan(filter="NoSuchFilter()")), IOError, b"NoSuchFilter"),
        (lambda: connection.client.mutateRow(b"t", b"r", [put], {b"_ttl": b"1"}), IllegalArgument, b"per-cell TTL"),
        (lambda: connection.client.scannerGetList(7, 1), IllegalArgument, b"scanner ID"),
    ]
    for mistake, kind, words in mistakes:
        with pytest.raises(kind) as caught:
            mistake()
        assert words in os.fsencode(caught.value.message)
    assert table.row(b"r") == {b"f:q": b"text"}
