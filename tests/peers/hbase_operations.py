"""Seeded histories of HBase operations. A character stands for a byte.

Each thing that they avoid is marked "differs", and is explained in docs/hbase-differences.md.
"""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

HANGUL = "온도".encode().decode("latin-1")
ROWS = ["a", "a\0", "ab", "abc", "b", "b/1,2", "ba", "c+ d", "it's", "m", "z", HANGUL, "\xff", "\xff\xff"]
QUALIFIERS = ["", "a", "ab", "b", "c", "n", "\xfe"]
VALUES = ["", "1", "10", "9", "Ab", "abc", "a\nb", "it's", HANGUL, "\0\xff"]
PATTERNS = ["^a", "b$", "a.b", r"^\d+$", "[A-Z]|9", "(?i)AB", r"\w{2}", r"^\p{Alpha}*$", "^..$", r"\Q+\E", HANGUL]
OPERATORS = ["<", "<=", "=", "!=", ">=", ">"]
FAMILIES = {"f": 3, "g": 1, "h": 2}
MOST_VERSIONS = max(FAMILIES.values())


@dataclass
class Column:
    family: str
    qualifier: str | None = None
    value: str = ""

    def __str__(self) -> str:
        return self.family if self.qualifier is None else f"{self.family}:{self.qualifier}"


@dataclass
class Operation:
    kind: str
    table: str
    row: str = ""
    columns: list[Column] = field(default_factory=list)
    timestamp: int | None = None
    # A delete of one version, not of all up to it.
    exact: bool = False
    amount: int = 0
    expected: str = ""
    start: str = ""
    stop: str = ""
    prefix: str | None = None
    reversed: bool = False
    limit: int = 0
    times: list[int] | None = None
    versions: int = 1
    filter: str | None = None
    families: dict[str, int] = field(default_factory=dict)
    new_version_behavior: bool = True


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class History(random.Random):
    """With NEW_VERSION_BEHAVIOR it does everything. Without, it only puts, and never more versions than are kept."""

    def __init__(self, seed: int, new_version_behavior: bool) -> None:
        super().__init__(seed)
        self.table, self.new_version_behavior = f"seed{seed}{new_version_behavior}", new_version_behavior

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def operations(self, count: int) -> Iterator[Operation]:
        yield Operation("create", self.table, families=FAMILIES, new_version_behavior=self.new_version_behavior)
        weights = {self.put: 32, self.get: 15, self.scan: 36, self.upkeep: 1}
        if self.new_version_behavior:
            weights |= {self.delete: 10, self.update: 6}
        for make in self.choices(list(weights), list(weights.values()), k=count):
            yield make()

    def on_row(self, kind: str) -> Operation:
        return Operation(kind, self.table, self.choice(ROWS))

    def column(self) -> Column:
        # Differs: the empty qualifier.
        qualifier = self.choice(QUALIFIERS[1:] if self.new_version_behavior else QUALIFIERS)
        return Column(self.choice("ffgh"), qualifier, self.choice(VALUES))

    def moment(self) -> int:
        return self.randint(1, 6)

    def put(self) -> Operation:
        put = self.on_row("put")
        put.columns = list({str(column): column for column in [self.column() for _ in range(4)]}.values())
        put.timestamp = self.moment() if self.chance(0.95) else None
        if not self.new_version_behavior:
            put.timestamp = self.randint(1, MOST_VERSIONS)
            put.columns = [it for it in put.columns if put.timestamp <= FAMILIES[it.family]] or [Column("f", "")]
        return put

    def delete(self) -> Operation:
        delete = self.on_row("delete")
        if self.chance(0.9):
            delete.columns = [self.column() if self.chance(0.7) else Column(self.choice("fgh"))]
            delete.exact = self.chance(0.6)
        delete.timestamp = self.moment() if self.chance(0.7) else None
        return delete

    def update(self) -> Operation:
        update = self.on_row(self.choice(["increment", "increment", "append", "check"]))
        update.columns, update.expected = [self.column()], self.choice(VALUES[:3])
        if update.kind == "increment" and self.chance(0.7):
            update.columns = [Column("h", "count")]
        update.amount = self.choice([0, 1, -7, 2**63 - 1])
        return update

    def upkeep(self) -> Operation:
        return self.on_row(self.choice(["flush", "flush", "compact", "split"]))

    def get(self) -> Operation:
        return self.narrowed(self.on_row("get"))

    def scan(self) -> Operation:
        scan = Operation("scan", self.table, reversed=self.chance(0.3), limit=self.choice([0, 0, 0, 1, 4]))
        ends = sorted([self.key(), self.key()], reverse=scan.reversed)
        # Differs: a prefix with REVERSED.
        if self.chance(0.15) and not scan.reversed:
            scan.prefix = self.key()
        else:
            scan.start, scan.stop = (end if self.chance(0.35) else "" for end in ends)
        return self.narrowed(scan)

    def narrowed(self, read: Operation) -> Operation:
        for family in self.sample(sorted(FAMILIES), self.choice([0, 0, 0, 1, 2])):
            read.columns += [Column(family, q) for q in self.sample(QUALIFIERS, self.randrange(4))] or [Column(family)]
        if self.chance(0.25):
            read.times = sorted(self.sample([*range(8), 2**62], 2))
        read.versions = self.randint(1, 4)
        while read.filter is None and self.chance(0.8):
            read.filter = self.term(self.randrange(3))
            for _ in range(self.choice([0, 0, 1, 2])):
                read.filter += self.choice([" AND ", " OR "]) + self.term(self.randrange(3))
            if self.differs(read, read.filter):
                read.filter = None
        # Differs: the versions that a filter sees.
        if re.search("." if self.new_version_behavior else "Dependent|Single|SKIP|WHILE", read.filter or ""):
            read.versions = max(read.versions, MOST_VERSIONS)
        return read

    def differs(self, read: Operation, text: str) -> bool:
        def has(*patterns: str) -> bool:
            return all(re.search(pattern, text, re.DOTALL) for pattern in patterns)

        may_hide_rows = bool(read.columns or read.times or self.new_version_behavior) and read.kind == "scan"
        start = read.prefix or read.start
        names_qualifiers = any(column.qualifier is not None for column in read.columns)
        return (
            # Differs: filters that count columns.
            (has("ColumnCountGet|ColumnPagination") and (names_qualifiers or not self.new_version_behavior))
            # Differs: key filters under WHILE, REVERSED.
            or (has(r"WHILE .*\b(InclusiveStop|Prefix)") and read.reversed)
            # Differs: ColumnCountGetFilter in a scan of several families.
            or (has("ColumnCountGet") and read.kind == "scan" and len({it.family for it in read.columns}) != 1)
            # Differs: column filters under OR, REVERSED.
            or (has("ColumnPrefix|ColumnRange", " OR ") and read.reversed)
            # Differs: cells of a row whose key is rejected.
            or has(r"WHILE .* AND .*\b(Row|Prefix|InclusiveStop)Filter")
            # Differs: rows without a cell to show.
            or (has(r"WHILE .*\b(Row|Prefix|InclusiveStop)Filter") and may_hide_rows)
            # Differs: a row shorter than the prefix.
            or has(r"\bPrefixFilter\('a\x00")
            or (has(rf"\bPrefixFilter\({re.escape(quoted(start)[:-1])}(?!'\))") and start != "" and names_qualifiers)
        )

    def key(self) -> str:
        return self.choice(ROWS)[: self.randint(1, 4)]

    def term(self, depth: int) -> str:
        if depth == 0 or self.chance(0.2):
            return self.rule()
        if self.chance(0.3):
            return f"{self.choice(['SKIP', 'WHILE'])} ({self.term(depth - 1)})"
        # Differs: operators of two kinds in one pair of parentheses.
        terms = [f"({self.term(depth - 1)})" for _ in range(self.choice([2, 2, 3]))]
        return f"({self.choice([' AND ', ' OR ']).join(terms)})"

    def comparison(self, operands: list[str]) -> str:
        kind = self.choice(["binary", "binary", "binaryprefix", "substring", "regexstring", "regexstringnocase"])
        operator = self.choice(OPERATORS if kind.startswith("binary") else ["=", "!="])
        operand = self.choice(PATTERNS if kind.startswith("regex") else operands)
        return f"{operator}, {quoted(f'{kind}:{operand}')}"

    def rule(self) -> str:
        def flag() -> str:
            return self.choice(["true", "false"])

        def qualifier() -> str:
            return quoted(self.choice(QUALIFIERS))

        column, test = f"'{self.choice('ffgh')}', {qualifier()}", self.comparison(VALUES)
        single = self.choice([f"{column}, {test}", f"{column}, {test}, {flag()}, {flag()}"])
        arguments = {
            "Row": self.comparison(ROWS),
            "Family": self.comparison(sorted(FAMILIES)),
            "Qualifier": self.comparison(QUALIFIERS),
            "Value": test,
            "Prefix": quoted(self.key()),
            "InclusiveStop": quoted(self.key()),
            "Page": str(self.randrange(6)),
            "KeyOnly": self.choice(["", flag()]),
            "FirstKeyOnly": "",
            "ColumnPrefix": qualifier(),
            # Differs: a column prefix that starts with another.
            "MultipleColumnPrefix": ", ".join(map(quoted, self.sample(QUALIFIERS[2:], 2))),
            "ColumnRange": f"{qualifier()}, {flag()}, {qualifier()}, {flag()}",
            "ColumnPagination": f"{self.randrange(4)}, {self.randrange(4)}",
            "ColumnCountGet": str(self.randrange(12)),
            "Timestamps": ", ".join(str(self.moment()) for _ in range(self.randrange(4))),
            "DependentColumn": self.choice([column, f"{column}, {flag()}", f"{column}, {flag()}, {test}"]),
            "ColumnValue": f"{column}, {test}",
            "SingleColumnValue": single,
            "SingleColumnValueExclude": single,
        }
        name = self.choice(list(arguments))
        return f"{name}Filter({arguments[name]})"
