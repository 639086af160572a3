"""The same seeded histories on Saltern and on a real HBase. `SALTERN_SEEDS=0..50` runs more; `-s` shows the counts."""

import os
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from conftest import Daemon, free_port
from hbase_operations import MOST_VERSIONS, ROWS, Column, History, Operation
from hbase_programs import HBase, Refused, Rest, Shell
from hbase_rule import Rule

SEEDS = range(*map(int, os.environ.get("SALTERN_SEEDS", "0..2").split("..")))
OPERATIONS = 1200
CHANGES = ("put", "delete", "increment", "append", "check")


@pytest.fixture(scope="module")
def hbase(tmp_path_factory: pytest.TempPathFactory) -> Iterator[HBase]:
    hbase = HBase(tmp_path_factory.mktemp("hbase"))
    yield hbase
    hbase.kill()


def comparable(result: Any) -> Any:
    """Each side reads the clock for itself."""
    if not isinstance(result, list):
        return result
    return [(row, column, "now" if time > 10**12 else time, value) for row, column, time, value in result]


def outcome(program: HBase | Rest | Shell, operation: Operation) -> Any:
    try:
        return comparable(program.run(operation))
    except Refused as refusal:
        assert "not a long" in str(refusal), f"{operation}: {refusal}"
        return "refused"


class Trial:
    def __init__(self, hbase: HBase, rest: Rest, shell: Shell, seed: int) -> None:
        self.hbase, self.rest, self.shell, self.rule = hbase, rest, shell, Rule()
        self.random = random.Random(seed)
        self.counts: Counter[str] = Counter()

    def step(self, operation: Operation) -> None:
        by_rest = self.rest.can_run(operation) and not (self.shell.can_run(operation) and self.random.random() < 0.1)
        if operation.kind in CHANGES:
            if operation.timestamp is None:
                # Differs: two changes that read the clock in one millisecond.
                time.sleep(0.002)
                self.mend(operation.table, operation.row)
            self.rule.apply(operation)
        actual = outcome(self.rest if by_rest else self.shell, operation)
        # Differs: a filter starts afresh in each region.
        expected = None if operation.kind == "split" else outcome(self.hbase, operation)
        if actual != expected and operation.kind not in CHANGES:
            for row in ROWS:
                self.mend(operation.table, row, operation.times)
            expected = outcome(self.hbase, operation)
        assert actual == expected, f"{'REST' if by_rest else 'the shell'}: {operation}"
        self.counts.update({operation.kind: 1, "filters": operation.filter is not None})
        self.counts["cells"] += len(actual) if isinstance(actual, list) else 0

    def mend(self, table: str, row: str, times: list[int] | None = None) -> None:
        """Differs: if HBase has broken its own rule in a row, and Saltern has not, the row is written to it anew."""
        get, cells = Operation("get", table, row, times=times, versions=MOST_VERSIONS), self.rule.cells(row)
        ruled = comparable([cell for cell in cells if not times or times[0] <= cell[2] < times[1]])
        if outcome(self.hbase, get) == ruled:
            return
        assert outcome(self.rest, get) == ruled
        self.hbase.run(Operation("delete", table, row))
        for _, column, timestamp, value in cells:
            self.hbase.run(Operation("put", table, row, [Column(column[0], column[2:], value)], timestamp))
        self.counts["rows mended in HBase"] += 1


@pytest.mark.parametrize("new_version_behavior", [True, False])
@pytest.mark.parametrize("seed", SEEDS)
def test_cells_agree(hbase: HBase, start_daemon: Callable[..., Daemon], seed: int, new_version_behavior: bool) -> None:
    port = free_port()
    trial = Trial(hbase, Rest(port), Shell(start_daemon(f"--rest=127.0.0.1:{port}").url), seed)
    for operation in History(seed, new_version_behavior).operations(OPERATIONS):
        trial.step(operation)
    print(dict(trial.counts))
    assert trial.counts["cells"] > OPERATIONS
