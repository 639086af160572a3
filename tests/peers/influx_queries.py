"""Seeded readings, and queries about them in the shapes that Grafana's editor builds."""

from random import Random

# Two hours around the moment when Europe's clocks go back, in one of InfluxDB's shards.
START = 1_729_987_200
SPAN = 7_200
HOSTS = {"a": "eu", "b": "eu", "c": "us", "d.1": "us", "e f": None}


def readings(random: Random) -> str:
    """Sparse fields of every type, with gaps. No two series share a time, since InfluxDB orders ties by chance."""
    lines = []
    for phase, (host, region) in enumerate(HOSTS.items()):
        tags = "host=" + host.replace(" ", r"\ ") + (f",region={region}" if region else "")
        total, silence = 0, random.randrange(SPAN)
        for second in range(phase, SPAN, 30):
            if silence <= second < silence + 900 or random.random() < 0.1:
                continue
            total = 0 if random.random() < 0.02 else total + random.randrange(1, 100)
            fields = [f"load={random.uniform(-5, 100)}", f"total={total}i"]
            optional = [f"level={random.randrange(8)}i", f"up={random.choice('tf')}", f'state="{random.choice("xyz")}"']
            fields += [field for field in optional if random.random() < 0.6]
            fields += [f"rare={random.random()}"] * (host == "b" and random.random() < 0.1)
            lines.append(f"cpu,{tags} {','.join(fields)} {START + second}000000000")
    for phase, room in enumerate(["hall", "roof"]):
        for second in range(10 + phase, SPAN, 240):
            lines.append(f"°C,room={room} value={random.uniform(15, 25)} {START + second}000000000")
            lines.append(f"mem,host={'ab'[phase]} load={random.random()},free={second}i {START + second + 5}500000000")
    return "\n".join(lines)


AGGREGATES = ["count", "mean", "median", "sum", "spread", "stddev", "first", "last", "min", "max"]
TRANSFORMS = [
    "derivative({}, 10s)",
    "derivative({})",
    "non_negative_derivative({}, 1s)",
    "difference({})",
    "non_negative_difference({})",
    "moving_average({}, 3)",
    "cumulative_sum({})",
    "elapsed({}, 1s)",
]
CONDITIONS = [
    "\"host\" = 'a'",
    "\"host\"::tag = 'e f'",
    "\"host\"::tag != 'b'",
    "\"region\" <> 'eu'",
    "\"region\"::tag = ''",
    r'"host"::tag =~ /^(a|d\.1)$/',
    '"host" =~ /^c$/',
    '"host" !~ /[ab]/',
    '"region" =~ /.*/',
    '"load"::field > 50',
    '"level"::field <= 3',
    '"up"::field = true',
    "\"state\"::field = 'x'",
]


def expression(random: Random, is_bucketed: bool) -> str:
    field = random.choice(['"load"', '"load"::field', '"total"', '"level"', '"rare"'])
    shapes = [f"{function}({field})" for function in [*AGGREGATES, "mean", "mean"]]
    # Which of equally frequent values, or which of equal readings, InfluxDB picks depends on how it sorts.
    text = random.choice([*shapes, f"count(distinct({field}))", 'mode("load")', 'percentile("load", 90)'])
    if is_bucketed and not text.startswith("stddev") and random.random() < 0.4:
        text = random.choice(TRANSFORMS).format(text)
    return text + random.choice(["", "", "", " * 8", " / 100", " - 1.5"]) + random.choice(["", "", ' AS "it"'])


def selection(random: Random, is_bucketed: bool) -> list[str]:
    shape = random.random()
    if shape < 0.1:
        alone = ['top("load", 3)', 'bottom("load", 2)', 'top("load", "host", 2)', 'distinct("state")']
        return [random.choice([*alone, 'integral("load")'])]
    if shape < 0.18:
        return [random.choice(["mean", "last", "count", "max"]) + "(*)"]
    if shape < 0.5 and not is_bucketed:
        return [random.choice(['"load"', '"level", "state"', "*", random.choice(TRANSFORMS).format('"total"')])]
    return [expression(random, is_bucketed) for _ in range(random.choice([1, 1, 1, 2, 3]))]


def grafana_query(random: Random) -> str:
    is_bucketed = random.random() < 0.7
    selected = selection(random, is_bucketed)
    oldest = (START + random.randrange(-600, SPAN // 2)) * 1000 + random.randrange(1000)
    where = f"time >= {oldest}ms and time <= {oldest + random.randrange(600_000, 5_000_000)}ms"
    if conditions := random.sample(CONDITIONS, random.choice([0, 0, 1, 1, 2])):
        where = f"({random.choice([' AND ', ' OR ']).join(conditions)}) AND {where}"

    tags = random.choice([[], [], ['"host"::tag'], ['"region"'], ["*"], ['"region"', '"host"']])
    interval = random.choice(["20s", "1m", "5m", "7m", "1h", "10m, 3m", "5m, -1m"])
    groups = [f"time({interval})"] * is_bucketed + tags
    source = random.choice(['"cpu"', '"cpu"', '"autogen"."cpu"', "/^(cpu|mem)$/"])
    clauses = [f"SELECT {', '.join(selected)} FROM {source} WHERE {where}"]
    clauses += [f"GROUP BY {', '.join(groups)}"] * bool(groups)
    clauses += [f"fill({random.choice(['null', 'null', 'none', '0', 'previous', 'linear'])})"] * is_bucketed

    # Each is left out where the manual lists a difference.
    optional = {
        "ORDER BY time DESC": not selected[0].startswith(("top", "bottom", "distinct", "integral")),
        "limit 7": len(selected) == 1 and not any(word in selected[0] for word in ("(*)", "top", "bottom", "integral")),
        "slimit 2": len(tags) < 2 and tags != ["*"],
        "tz('Europe/Paris')": interval != "7m",
    }
    return " ".join(clauses + [clause for clause, agrees in optional.items() if agrees and random.random() < 0.15])
