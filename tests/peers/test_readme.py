"""Runs the README's `sh` blocks as printed, in order, in one shell with a network and a home of its own.

Each command must succeed, and `curl` fails on an HTTP error. Only these stand-ins differ from a user's shell:

- `saltern serve` goes into the background once it is ready, in the place of any earlier one.
- `cargo run ... -- ARGUMENTS` and `target/release/saltern` are the binary under test.
- What installs, builds, benchmarks or runs the tests does nothing: the commands and scripts in the lists below.

A command that never ends, or needs another machine, belongs in a block of another language, such as `text`.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

from conftest import BINARY, ROOT

PASSED_OVER = ["sudo", "apt", "apt-get", "docker", "git", "rustup", "systemctl"]
SCRIPTS_PASSED_OVER = [".ci/run", "tests/peers/run", "packaging/*", "benches/*.sh"]
OWN_NETWORK = ["unshare", "--map-root-user", "--net"]

SALTERN = f"""
[[ $1 == serve ]] || exec {BINARY} "$@"
stop-daemon
rm -f ~/banner
exec 9>~/pid.lock && flock 9
{BINARY} "$@" >~/banner 2>>~/log &
echo $! >~/pid
until grep -qsx ready ~/banner; do kill -0 $! && sleep 0.1 || {{ cat ~/log; exit 1; }}; done
"""
# The daemon inherits a lock, which is free again once it has exited.
STOP_DAEMON = '[[ ! -e ~/pid ]] || { kill "$(<~/pid)"; flock ~/pid.lock true; rm ~/pid; }'
CARGO = '[[ $1 == run ]] || exit 0; while [[ $1 != -- ]]; do shift; done; shift; exec saltern "$@"'


def stand_in(path: Path, script: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{script}\n")
    path.chmod(0o755)


def test_the_commands_work_as_printed(tmp_path: Path) -> None:
    if subprocess.run([*OWN_NETWORK, "true"], capture_output=True).returncode:
        pytest.skip("the README uses the default ports, and no network namespace can be made for it")
    programs = tmp_path / "target/release"
    scripts = {"saltern": SALTERN, "stop-daemon": STOP_DAEMON, "cargo": CARGO, **dict.fromkeys(PASSED_OVER, "")}
    for name, script in scripts.items():
        stand_in(programs / name, script)
    for path in (path for pattern in SCRIPTS_PASSED_OVER for path in ROOT.glob(pattern)):
        stand_in(tmp_path / path.relative_to(ROOT), "")
    (programs / "saltern-loadgen").symlink_to(BINARY.with_name("saltern-loadgen"))
    (tmp_path / "saltern").symlink_to(tmp_path)
    (tmp_path / "schemas").symlink_to(ROOT / "schemas")
    (tmp_path / ".curlrc").write_text("fail\nsilent\nshow-error\n")

    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "README.md").read_text(), re.MULTILINE | re.DOTALL)
    script = "\n".join(
        ["ip link set lo up", "trap stop-daemon EXIT", *blocks, "saltern series --format ndjson >~/series"]
    )
    environment = {"HOME": str(tmp_path), "PATH": f"{programs}:{os.environ['PATH']}"}
    shell = [*OWN_NETWORK, "timeout", "300", "bash", "-exo", "pipefail", "-c", script]
    subprocess.run(shell, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, check=True)
    assert (tmp_path / "series").read_text(), "the README's commands stored no reading"
