"""The Debian package, its unit and its config file. Nothing is installed."""

import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from conftest import BINARY, ROOT, Daemon


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory: pytest.TempPathFactory) -> Path:
    root = tmp_path_factory.mktemp("package")
    # How hard it is compressed changes nothing that is tested.
    build = ["env", "DPKG_DEB_COMPRESSOR_TYPE=none", str(ROOT / "packaging/build-deb"), str(BINARY.parent), str(root)]
    subprocess.run(["dpkg-deb", "--raw-extract", subprocess.check_output(build).strip(), root / "root"], check=True)
    return root / "root"


def test_the_package_has_both_binaries_and_what_its_files_refer_to(unpacked: Path) -> None:
    for binary in ("saltern", "saltern-loadgen"):
        subprocess.run([unpacked / "usr/bin" / binary, "--help"], check=True, capture_output=True)
    assert re.search(r"^Depends: libc6 \(>= ", (unpacked / "DEBIAN/control").read_text(), re.MULTILINE)
    referring = ["DEBIAN/conffiles", "lib/systemd/system/saltern.service"]
    referring += ["usr/share/saltern/provisioning/dashboards/saltern.yaml"]
    paths = re.findall(r"/(?:usr|etc)/[\w./]+", "".join((unpacked / name).read_text() for name in referring))
    assert len(paths) >= 5 and [path for path in paths if not (unpacked / path[1:]).exists()] == []


def test_systemd_accepts_the_unit_and_finds_it_well_confined(unpacked: Path, tmp_path: Path) -> None:
    unit = tmp_path / "saltern.service"
    text = (unpacked / "lib/systemd/system/saltern.service").read_text()
    unit.write_text(text.replace("=/usr/bin/", f"={unpacked}/usr/bin/"))
    verified = subprocess.run(["systemd-analyze", "verify", unit], check=True, capture_output=True, text=True)
    assert "saltern" not in verified.stdout + verified.stderr
    # Its exposure is at most 2.0, where an unconfined service has 9.6.
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], check=True)


def test_the_config_file_starts_a_daemon_as_it_is_and_with_its_examples(
    unpacked: Path, start_daemon: Callable[..., Daemon]
) -> None:
    shipped = unpacked / "etc/saltern/saltern.toml"
    assert start_daemon(f"--config={shipped}").get("/api/v1/status")["max_size_bytes"] is None

    broker, edited = start_daemon(), shipped.with_name("edited.toml")
    text = re.sub(r"^# ", "", shipped.read_text(), flags=re.MULTILINE)
    edited.write_text(text.replace("mqtt://localhost", f"mqtt://127.0.0.1:{broker.ports['mqtt']}"))
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "privkey.pem"]
    certificate = ["openssl", "req", "-x509", "-subj", "/CN=localhost", "-out", "fullchain.pem"]
    subprocess.run([*certificate, *key], cwd=shipped.parent, check=True, capture_output=True)
    status = start_daemon(f"--config={edited}", "--tls=mqtt").get("/api/v1/status")
    assert status["max_size_bytes"] == 20 << 30 and status["subscriptions"][0]["topics"] == ["tele/#", "zigbee2mqtt/#"]
