"""The web console in a real browser."""

import os
import re
import subprocess
import time
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Locator, Page, expect

from browser import chromium
from conftest import BINARY, Daemon, eventually
from simulation import simulate_farm, simulate_fleet, write

expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)>"
# It also has what is special to a shell, a URL, a selector and the spelling of a series.
ODD_TOPIC = f'lab/{MARKUP}/it\'s "$(id)" *,a=b|100%&c\\'


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with chromium() as browser:
        yield browser


@pytest.fixture
def complaints() -> Iterator[list[str]]:
    """What the browser logs, throws or pops up. A test takes out those that it has provoked."""
    complaints: list[str] = []
    yield complaints
    assert complaints == []


@pytest.fixture
def page(daemon: Daemon, browser: Browser, complaints: list[str]) -> Iterator[Page]:
    with browser.new_page(base_url=daemon.url, timezone_id="Asia/Kolkata") as page:
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: complaints.append(dialog.message))
        yield page


def forgive(complaints: list[str], provoked: str) -> None:
    complaints[:] = [complaint for complaint in complaints if provoked not in complaint]


def publish(daemon: Daemon, topic: str, payload: str) -> None:
    address = ["-h", "127.0.0.1", "-p", str(daemon.ports["mqtt"])]
    subprocess.run(["mosquitto_pub", *address, "-q", "1", "-t", topic, "-m", payload], check=True)


def paste(command: Locator) -> str:
    environment = {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    return subprocess.check_output(["bash", "-c", command.locator("code").inner_text()], env=environment, text=True)


def explore(*plots: str, **more: str) -> str:
    return "/#/explore?" + urllib.parse.urlencode({"plot": plots, **more}, doseq=True)


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).click()


def open_tab(page: Page, name: str) -> None:
    page.get_by_role("navigation").get_by_text(name).click()


def test_a_newcomer_goes_from_the_welcome_to_a_live_chart(page: Page, daemon: Daemon) -> None:
    page.goto("/")
    expect(page.get_by_text("Send a first reading")).to_be_visible()
    over_http, over_mqtt = page.locator(".command code").all_inner_texts()[:2]
    subprocess.run(["bash", "-ec", f"{over_http}\n{over_mqtt}"], check=True, capture_output=True)
    expect(page.locator(".row")).to_contain_text(["barn/loft", "weather"])
    page.locator(".row[href]", has_text="weather").click()
    legend = page.locator(".chart", has_text="temp").locator(".legend")
    expect(legend).to_contain_text("21.5")
    write(daemon, "weather,site=roof temp=22.25")
    expect(legend).to_contain_text("22.25")


def test_a_hundred_thousand_sensors_cost_only_the_rows_in_view(page: Page, daemon: Daemon) -> None:
    simulate_fleet(daemon, devices=100_000, minutes=1, shape="single")
    asked: list[str] = []
    page.on("request", lambda request: asked.extend(re.findall(r"series=([^&]+)", request.url)))
    page.goto("/")
    expect(page.locator(".summary")).to_have_text("100,000 sensors")
    page.keyboard.press("/")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("End")
    expect(page.locator(".row:focus strong")).to_have_text("d99999")
    expect(page.locator(".row:focus svg")).to_be_visible()
    assert page.locator(".row").count() < 40 and len(set(asked)) < 100
    page.get_by_role("searchbox").fill("D4242 probe")
    expect(page.locator(".summary")).to_have_text("11 sensors")
    page.reload()
    expect(page.locator(".row")).to_have_count(11)


def test_the_tree_and_silence_narrow_the_list(page: Page, daemon: Daemon) -> None:
    simulate_farm(daemon)
    write(daemon, "boiler pressure=1.5", table="plant")
    page.goto("/")
    page.get_by_label("Silent after").select_option(label="after 1h")
    expect(page.locator(".row.silent", has_text="farm/field/soil")).to_contain_text("3h ago")
    expect(page.locator(".row:not(.silent)", has_text="north")).to_contain_text("humidity")
    page.locator(".choice", has_text="greenhouse").click()
    expect(page.locator(".row strong")).to_have_text(["farm/greenhouse/north", "farm/greenhouse/south"])
    press(page, "Silent only")
    expect(page.get_by_text("No sensor matches")).to_be_visible()
    page.get_by_label("Table").select_option("plant")
    expect(page.locator(".row")).to_contain_text(["1.5"])


def test_markup_from_a_device_stays_text_everywhere(page: Page, daemon: Daemon) -> None:
    publish(daemon, ODD_TOPIC, f'{{"{MARKUP},v": 4.5, "state": "{MARKUP}"}}')
    publish(daemon, ODD_TOPIC, f'{{"{MARKUP}": ')
    page.goto("/")
    expect(page.locator(".row strong")).to_have_text(ODD_TOPIC)
    expect(page.locator(".tree")).to_contain_text(MARKUP)
    page.locator(".row[href]").click()
    expect(page.locator(".chart h2")).to_have_text([f"{MARKUP},v", "state"])
    expect(page.locator(".legend strong")).to_have_text(["4.5", MARKUP])
    assert "4.5" in paste(page.locator(".command"))
    press(page, "Table")
    expect(page.locator("tbody td")).to_contain_text(["4.5", MARKUP])
    open_tab(page, "Ingest")
    expect(page.locator(".rejects code")).to_contain_text(MARKUP)
    page.locator(".rejects button").click()
    expect(page.get_by_label("Topic")).to_have_value(ODD_TOPIC)
    expect(page.locator(".outcome")).to_contain_text("Rejected")
    assert page.locator("main img").count() == 0


def test_the_command_quotes_whatever_a_name_holds(page: Page, daemon: Daemon) -> None:
    publish(daemon, "lab/a", r'{"-x\t\u001b[2J\n`id` ~ \\n !": 4.5}')
    page.goto("/")
    page.locator(".row[href]").click()
    assert page.locator(".command code").inner_text().isprintable()
    assert "4.5" in paste(page.locator(".command"))


def test_a_chart_keeps_a_spike_leaves_a_gap_and_zooms(page: Page, daemon: Daemon) -> None:
    start = 1_767_225_600
    seconds = [second for second in range(10_000) if not 6_000 < second < 9_000]
    write(daemon, *(f"pump flow={900 if second == 2_500 else 10} {start + second}" for second in seconds))
    page.goto(explore("pump|flow", **{"from": "2026-01-01T00:00:00Z", "to": "2026-01-01T02:46:40Z"}))
    expect(page.get_by_text("Lines are means over 15s")).to_be_visible()
    area = page.locator(".surface").bounding_box()
    assert area

    def point_at(second: float) -> None:
        page.mouse.move(area["x"] + 52 + (area["width"] - 60) * second / 10_000, area["y"] + 100)

    point_at(2_497)
    expect(page.locator(".readout")).to_contain_text("10 – 900")
    point_at(7_500)
    expect(page.locator(".readout")).to_have_text(re.compile(r"^2026-01-01 07:3\d:\d\d$"))
    point_at(2_300)
    page.mouse.down()
    point_at(2_700)
    page.mouse.up()
    expect(page.get_by_text("Lines are means")).to_have_count(0)
    page.reload()
    press(page, "Table")
    expect(page.locator("tr", has_text="900")).to_have_text("2026-01-01 06:11:40900")
    with page.expect_download() as download:
        press(page, "Download CSV")
    lines = Path(download.value.path()).read_text().splitlines()
    assert 380 < len(lines) < 420 and sum("900" in line.split(",")[-1] for line in lines) == 1
    page.go_back()
    page.go_back()
    expect(page.get_by_text("Lines are means over 15s")).to_be_visible()


def test_fields_are_picked_and_values_are_exact(page: Page, daemon: Daemon) -> None:
    write(daemon, "meter total=18446744073709551615u,on=true 1500000000", "meter,phase=a time_1=1u 1500000000")
    page.goto("/#/explore")
    expect(page.locator(".chip")).to_have_text(["on", "total", "time_1"])
    page.get_by_role("group").first.get_by_role("button", name="total").first.click()
    press(page, "Show it")
    expect(page.locator(".legend strong")).to_have_text("18446744073709551615")
    page.locator(".surface").press("ArrowLeft")
    expect(page.locator(".readout")).to_contain_text("2017-07-14")
    press(page, "Remove meter")
    expect(page.get_by_text("Choose what to chart")).to_be_visible()


def test_ingest_and_storage_account_for_the_load(page: Page, daemon: Daemon) -> None:
    page.goto("/#/storage")
    expect(page.locator(".health")).to_have_text("Healthy")
    simulate_fleet(daemon, devices=30, minutes=50)
    daemon.request("/write", b"weather temp=warm")
    daemon.post("/api/v1/flush")
    expect(page.locator(".heat i:not([style*=' 0%'])").first).to_be_visible()
    expect(page.locator("tbody tr", has_text="forever").locator("td").last).to_have_text(re.compile(r"^\d"))
    assert not re.search("NaN|undefined|null", page.locator("main").inner_text())
    page.get_by_text("1 rejected").click()
    expect(page.locator(".account strong")).to_have_text(["1,501", "1,500", "0", "1"])
    expect(page.locator(".rejects")).to_contain_text('"warm" is not a number')
    page.get_by_label("Topic").fill("barn/loft")
    page.get_by_label("Payload").fill('{"temp": 18.2}')
    press(page, "Explain")
    expect(page.locator(".outcome")).to_contain_text("mqtt,topic=barn/loft")


def test_trouble_is_told_and_passes(page: Page, daemon: Daemon, complaints: list[str]) -> None:
    write(daemon, "weather temp=1")
    page.goto("/#/sensors?table=missing")
    expect(page.get_by_role("alert")).to_contain_text('There is no table "missing"')
    daemon.kill()
    expect(page.locator(".banners")).to_contain_text("Saltern does not answer")
    daemon.start()
    expect(page.locator(".health")).to_have_text("Healthy")
    page.goto("about:blank")
    forgive(complaints, "Failed to load resource")


def test_a_lost_broker_and_a_damaged_file_show_on_every_page(page: Page, start_daemon: Callable[..., Daemon]) -> None:
    broker = start_daemon()
    daemon = start_daemon(f"--subscribe=mqtt://127.0.0.1:{broker.ports['mqtt']}")
    simulate_farm(daemon)
    daemon.post("/api/v1/flush")
    for stopped in (daemon, broker):
        stopped.kill()
    largest = max(daemon.directory.glob("*.store"), key=lambda file: file.stat().st_size)
    largest.write_bytes(bytes(largest.stat().st_size))
    daemon.start()
    eventually("it misses the broker", lambda: daemon.get("/api/v1/status")["problems"])
    page.goto(f"{daemon.url}/#/storage")
    expect(page.locator(".banner strong")).to_contain_text(["Not ready", "Damage"])
    expect(page.locator(".outcome code")).to_have_text(largest.name)
    open_tab(page, "Ingest")
    expect(page.locator(".outcome .badge")).to_have_text("Not subscribed")


def test_a_phone_in_the_dark_needs_no_sideways_scrolling(page: Page, daemon: Daemon) -> None:
    write(daemon, f"weather,site={'long' * 40} {'name' * 40}=1 {int(time.time())}")
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.goto("/")
    for step, shown in [(".row[href]", ".chart"), ("nav >> text=Ingest", ".account"), ("nav >> text=Storage", ".heat")]:
        page.locator(step).click()
        expect(page.locator(shown).first).to_be_visible()
        if shown == ".chart":
            page.locator(".surface").click()
        assert page.locator("main").evaluate("main => main.scrollWidth") <= 360, shown
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    press(page, "Switch theme")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_signing_in_shows_a_user_their_own_tables(page: Page, daemon: Daemon, complaints: list[str]) -> None:
    write(daemon, "boiler pressure=1.5", table="plant")
    write(daemon, "safe open=false", table="vault")

    def user(*arguments: str, token: str = "", password: str = "") -> str:
        command, environment = [str(BINARY), "user", *arguments], {"SALTERN_URL": daemon.url, "SALTERN_TOKEN": token}
        return subprocess.check_output(command, env=environment, input=password, text=True).strip()

    def sign_in(name: str, secret: str) -> None:
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password or token").fill(secret)
        page.keyboard.press("Enter")

    page.goto("/#/storage")
    expect(page.get_by_role("link", name="vault")).to_be_visible()
    token = user("add", "owner", "--admin", "*")
    user("add", "zoë", "--read", "plant", "--password", token=token, password="crème brûlée 42\n")
    sign_in("zoë", "a wrong guess")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    sign_in("zoë", "crème brûlée 42")
    expect(page.get_by_role("link", name="plant")).to_be_visible()
    assert "vault" not in page.content()
    open_tab(page, "Ingest")
    expect(page.get_by_text("You may read only some tables")).to_be_visible()
    open_tab(page, "Sensors")
    page.locator(".row[href]").click()
    with page.expect_download() as download:
        press(page, "Download CSV")
    assert "1.5" in Path(download.value.path()).read_text()
    press(page, "Sign out")
    sign_in("", token)
    page.get_by_label("Table").select_option("vault")
    page.reload()
    expect(page.locator(".offer")).to_contain_text("safe")
    forgive(complaints, "401")
