"""What NEW_VERSION_BEHAVIOR is defined to do: apply each change in turn, and keep the newest VERSIONS of a column.

HBase departs from this in some histories. The rule tells those apart from faults in Saltern.
"""

import time
from collections import defaultdict
from typing import Any

from hbase_operations import FAMILIES, Column, Operation


class Rule:
    def __init__(self) -> None:
        self.rows: dict[str, dict[tuple[str, str], dict[int, str]]] = defaultdict(lambda: defaultdict(dict))

    def cells(self, row: str) -> list[Any]:
        return [
            [row, f"{family}:{qualifier}", timestamp, value]
            for (family, qualifier), versions in sorted(self.rows[row].items())
            for timestamp, value in sorted(versions.items(), reverse=True)
        ]

    def apply(self, it: Operation) -> None:
        timestamp = it.timestamp or time.time_ns() // 10**6
        if it.kind == "delete":
            self.delete(it, it.columns[0] if it.columns else None, timestamp)
            return
        for column in it.columns:
            versions = self.rows[it.row][column.family, column.qualifier or ""]
            value = self.written(it, column, versions[max(versions)] if versions else None)
            if value is not None:
                versions[timestamp] = value
            if len(versions) > FAMILIES[column.family]:
                del versions[min(versions)]

    def written(self, it: Operation, column: Column, newest: str | None) -> str | None:
        match it.kind:
            case "append":
                return (newest or "") + column.value
            case "check":
                return column.value if (newest or "") == it.expected else None
            case "increment" if newest is None or len(newest) == 8:
                total = int.from_bytes((newest or "").encode("latin-1")) + it.amount
                return (total % 2**64).to_bytes(8).decode("latin-1")
        return column.value if it.kind == "put" else None

    def delete(self, it: Operation, column: Column | None, timestamp: int) -> None:
        for (family, qualifier), versions in self.rows[it.row].items():
            if column and (column.family != family or column.qualifier not in (None, qualifier)):
                continue
            newest = it.exact and column and column.qualifier is not None and it.timestamp is None
            last = max(versions, default=0) if newest else timestamp
            for version in [version for version in versions if version == last or (version < last and not it.exact)]:
                del versions[version]
