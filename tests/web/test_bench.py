"""An installation that has designs."""

import json
import re
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from fewphoton import limits
from tests.service import toy


def newest(service, kind):
    return service.api.ok("GET", f"/{kind}s", limit=1)["items"][0]


def at_the_bench(user, service):
    user.open(f"measure?design={service.ids.design}")


def start_a_slow_run(user, service):
    service.api.ok("PUT", "/instrument/simulator", {"realtime": True})
    user.open(f"measure?design={service.ids.slow}")
    user.page.get_by_text("Options").click()
    user.field("Mode").select_option("fixed")
    user.measure()
    expect(user.verdict).to_contain_text(re.compile("Running.*Photons[1-9]"))


def test_a_run_is_live_survives_a_reload_and_a_lost_network_and_stops(user, service):
    start_a_slow_run(user, service)
    expect(user.page.get_by_role("listitem").first).to_have_text(re.compile(r"alpha.*\d%"))
    user.page.reload()
    expect(user.verdict).to_contain_text("Measuring…")
    user.expects_failed_requests("net::ERR_INTERNET_DISCONNECTED")
    user.page.context.set_offline(True)
    expect(user.status).to_contain_text("No connection")
    user.page.context.set_offline(False)
    user.button("Stop").click()
    expect(user.verdict.locator("strong")).to_have_text("Stopped")
    assert newest(service, "run")["status"] == "cancelled"


def test_an_unknown_leads_to_recording_it_for_the_library(user, service):
    service.api.show(toy.STRANGER)
    at_the_bench(user, service)
    user.field("Sample name").fill("delta")
    user.field("Sample name").press("Enter")
    expect(user.verdict.locator("strong")).to_have_text("Unknown")
    expect(user.page.get_by_role("listitem").first).to_contain_text("Not in the library")
    expect(user.plot("Spectrum")).to_have_count(0)
    user.link("Record it for the library").click()
    user.button("Record").click()
    user.button("Add to the library").click()
    expect(user.main).to_contain_text("toy (version 2)")
    expect(user.field("Label of delta")).to_be_visible()


def test_a_drum_passes_and_a_blend_fails_with_its_components(user, service):
    at_the_bench(user, service)
    expect(user.field("Impurity allowed")).to_be_hidden()
    user.measure()
    expect(user.verdict).to_contain_text(re.compile(r"others at most \d"))
    user.field("It should be").select_option("alpha")
    user.field("Impurity allowed").fill("10")
    user.measure()
    expect(user.verdict.locator("strong")).to_have_text("PASS")
    service.api.show(0.7 * toy.RATES["alpha"] + 0.3 * toy.RATES["gamma"])
    user.measure()
    expect(user.verdict.locator("strong")).to_have_text("FAIL")
    expect(user.verdict).to_contain_text(re.compile(r"Expected alpha.*%\salpha.*%\sgamma"))
    user.link("Record, report and export").click()
    expect(user.main).to_contain_text("Impurity allowed10.0%")
    user.open("history?outcome=fail")
    expect(user.page.get_by_role("row")).to_have_count(2)


def test_an_inconclusive_run_offers_a_longer_one(user, service):
    at_the_bench(user, service)
    user.page.get_by_text("Options").click()
    user.field("Time limit").fill("1,000")
    user.measure()
    assert "thousands or decimals" in user.field("Time limit").evaluate("field => field.validationMessage")
    user.field("Time limit").fill("0.00002")
    user.measure()
    expect(user.verdict.locator("strong")).to_have_text("Inconclusive")
    first = user.page.url
    user.button("Measure for up to 100 µs").click()
    user.page.wait_for_url(lambda url: "show=" in url and url != first)
    assert service.api.ok("GET", f"/runs/{newest(service, 'run')['id']}")["max_exposure_s"] == pytest.approx(1e-4)


def test_a_device_fault_is_shown_and_passes(user, service):
    user.open("instrument")
    with user.page.expect_response(lambda reply: reply.request.method == "PUT"):
        user.field("A device is unplugged").check()
    at_the_bench(user, service)
    user.measure()
    expect(user.verdict.locator("strong")).to_have_text("Failed")
    expect(user.verdict).to_contain_text(newest(service, "run")["error"])
    expect(user.status).to_contain_text("Fault")
    service.api.ok("PUT", "/instrument/faults", {})
    user.button("Measure again").click()
    expect(user.verdict.locator("strong")).to_have_text("alpha")
    expect(user.status).to_contain_text("Ready")


def test_continuous_measuring_charts_each_result_once_and_stops_from_any_screen(user, service):
    at_the_bench(user, service)
    user.field("Continuous").check()
    user.field("Every").fill("0.2")
    user.measure()
    expect(user.plot("Results over time")).to_contain_text("alpha")
    user.page.reload()
    user.field("Simulated sample").select_option(label="beta")
    expect(user.plot("Results over time")).to_contain_text(re.compile("alpha.*beta"))
    address = user.page.url
    user.tab("Libraries")
    expect(user.status).to_contain_text("Measuring continuously")
    user.button("Stop all").click()
    expect(user.status).to_contain_text("Ready")
    monitor = newest(service, "monitor")
    assert monitor["status"] == "cancelled"
    user.page.goto(address)
    expect(user.main).to_contain_text("Stopped. Last result")
    done = service.api.ok("GET", "/runs", monitor_id=monitor["id"], status="done", limit=100)["items"]
    expect(user.plot("Results over time").locator(".point")).to_have_count(len(done))


def test_a_mixture_shows_as_fractions_with_error_bars(user, service):
    user.open(f"designs/new?model={service.ids.model}")
    user.field("Quantify a mixture").check()
    user.button("Design masks").click()
    user.link("Measure with this design").click()
    user.field("Simulated sample").select_option("mixture")
    user.field("Fraction 1").fill("75")
    user.field("Fraction 2").fill("25")
    user.measure()
    expect(user.verdict).to_contain_text("Quantified")
    alpha = service.api.ok("GET", f"/runs/{newest(service, 'run')['id']}")["abundances"][0]
    assert alpha["fraction"] == pytest.approx(0.75, abs=0.07)
    first = user.page.get_by_role("listitem").first
    expect(first).to_have_text(f"alpha{alpha['fraction']:.1%} ± {alpha['sd']:.1%}")
    width = first.locator("u").bounding_box()["width"] / first.locator(".track").bounding_box()["width"]
    assert width == pytest.approx(2 * alpha["sd"], abs=0.005)
    name = first.locator("span")
    height = name.bounding_box()["height"]
    name.evaluate("name => name.textContent = 'tetrachloroethylene'")
    assert name.bounding_box()["height"] == height


def test_designs_are_compared_exported_and_imported(user, service, tmp_path):
    user.open("designs")
    for design in (service.ids.design, service.ids.slow):
        user.field(f"Compare {design}").check()
    user.button("Compare two").click()
    expect(user.plot("All masks").locator(".js-plotly-plot")).to_have_count(2)
    user.link(service.ids.design).click()
    saved = user.download("Model and design")
    saved.save_as(tmp_path / saved.suggested_filename)
    user.tab("Designs")
    user.choose("Import a design file", tmp_path / saved.suggested_filename)
    expect(user.page.get_by_role("heading", level=1)).to_have_text(service.ids.design)


def test_history_filters_pages_and_exports(user, service):
    for number in range(52):
        run = service.api.make("/runs", design_id=service.ids.design, mode="fixed", sample=f"lot-{number}")
    rows = user.page.locator("tbody tr")
    user.open("history")
    user.field("Search").fill("lot-")
    user.page.wait_for_url("**search=lot-")
    expect(user.link("Older")).to_have_attribute("href", re.compile("search=lot-"))
    user.link("Older").scroll_into_view_if_needed()
    expect(user.button("CSV")).to_be_in_viewport()
    user.link("Older").click()
    expect(rows).to_have_count(2)
    user.page.reload()
    expect(rows.last).to_contain_text("lot-0")
    assert len(json.loads(user.download("JSON").path().read_text())["runs"]) == 52

    day = (datetime.fromisoformat(run["created_at"]) + timedelta(hours=14)).date()  # in the browser's time zone
    user.field("Search").fill("lot-51")
    user.field("From").fill(f"{day + timedelta(days=1)}")
    expect(user.main).to_contain_text("No run matches.")
    user.field("From").fill(f"{day}")
    user.page.get_by_label("To", exact=True).fill(f"{day}")
    expect(rows).to_have_count(1)
    user.field("Outcome").select_option("failed")
    expect(user.main).to_contain_text("No run matches.")


def test_the_theme_lasts_and_a_report_prints_light_with_its_mark(user, service):
    run = service.api.make("/runs", design_id=service.ids.design)
    user.open(f"runs/{run['id']}")
    user.button("Dark theme").click()
    user.page.reload()
    expect(user.page.locator("html")).to_have_css("color-scheme", "dark")
    user.plotted("Spectrum")
    user.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(user.page.locator("html")).to_have_css("color-scheme", "light")
    expect(user.verdict.get_by_text("Simulated")).to_be_visible()
    expect(user.button("Print report")).to_be_hidden()
    drawn, room = user.plot("Spectrum").locator("svg").first.bounding_box(), user.plot("Spectrum").bounding_box()
    assert drawn["width"] == pytest.approx(room["width"], abs=1)


def test_alignment_shows_the_live_rate_and_stops_by_keyboard(user, service):
    user.open("instrument")
    user.button("Start").click()
    expect(user.main).to_contain_text("Live")
    user.page.reload()
    expect(user.main).to_contain_text("Live")
    assert int(user.page.locator("output").inner_text().replace(",", "")) == pytest.approx(100_200, rel=0.05)
    access_key = {"type": "keyDown", "modifiers": 1, "key": "s", "text": "s", "unmodifiedText": "s"}  # 1 is Alt
    user.page.context.new_cdp_session(user.page).send("Input.dispatchKeyEvent", access_key)
    expect(user.main).to_contain_text("Stopped")


def test_measuring_does_not_wait_for_a_forgotten_alignment(user, service):
    service.api.ok("POST", "/alignments", {})
    at_the_bench(user, service)
    user.measure()
    expect(user.verdict.locator("strong")).to_have_text("alpha")


def test_a_wrong_address_is_explained(user):
    user.expects_failed_requests("404")
    user.open("runs/run-0")
    expect(user.main).to_contain_text("run-0")
    user.open("constructor")
    expect(user.main).to_contain_text("Nothing is at this address.")


def test_a_disk_that_fills_and_a_monitor_that_is_held_up_are_shown(user, service, monkeypatch):
    at_the_bench(user, service)
    monitor = service.api.ok("POST", "/monitors", {"design_id": service.ids.design, "mode": "fixed", "interval_s": 0.1})
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1.5e9, total=1e12))
    monkeypatch.setattr(limits, "UNFINISHED_WORK", 1)
    alerts = user.page.get_by_role("alert").first
    expect(alerts).to_contain_text("held up, and keeps trying")
    expect(alerts).to_contain_text("The disk is nearly full. 1,500 MB are left.", timeout=10_000)
    monkeypatch.undo()
    expect(alerts).to_be_empty(timeout=10_000)
    service.api.ok("POST", f"/monitors/{monitor['id']}/cancel")


def test_a_restart_is_shown_and_the_page_recovers(user, service):
    user.expects_failed_requests("net::ERR_", "503")
    start_a_slow_run(user, service)
    service.close()
    expect(user.page.get_by_role("alert").first).to_contain_text("The connection is lost")
    user.tab("History")
    expect(user.main).to_contain_text("The service does not answer")
    service.start()
    expect(user.page.locator("tbody tr").first).to_contain_text("Failed")
    expect(user.page.get_by_text("The connection is lost")).to_have_count(0)
    at_the_bench(user, service)
    with user.page.expect_response(lambda reply: reply.request.method == "PUT"):
        user.field("Take the real time").uncheck()
    user.measure("gamma")
    expect(user.verdict.locator("strong")).to_have_text("gamma")
