"""A day's samples: batches, notes, alarms, and finding results again."""

import csv
import io
import re

from playwright.sync_api import expect

from tests.service import toy


def rows_of(download):
    return list(csv.DictReader(io.StringIO(download.path().read_text("utf-8-sig"))))


def test_a_batch_is_listed_stepped_through_scanned_and_reported(user, service):
    user.expects_failed_requests("422")
    user.open(f"batches/new?design={service.ids.design}")
    listed = {"name": "vials.csv", "mimeType": "text/csv", "buffer": b"Sample;Expected\n007;Alpha\n008;beta\n"}
    user.choose("Read a CSV or Excel file", listed)
    expect(user.main).to_contain_text("2 samples from the file")
    user.field("Samples").fill("<b>9, gama")
    user.button("Make the batch").click()
    expect(user.main).to_contain_text(re.compile("Sample 3.*gama"))
    user.field("Samples").fill("<b>9, gamma")
    user.button("Make the batch").click()

    up_next = user.page.locator(".next")
    expect(up_next).to_contain_text("007Should be alpha")
    user.field("Notes").fill("chipped")
    user.measure()
    expect(up_next).to_contain_text("008")
    user.field("Or scan a name").fill("<b>9")
    user.field("Or scan a name").press("Enter")
    expect(user.verdict.locator("strong")).to_have_text("FAIL")
    user.page.reload()
    user.measure("beta")
    expect(up_next).to_contain_text("All are measured")
    expect(user.button("Measure")).to_be_disabled()
    expect(user.main).to_contain_text("Measured3 of 3Passed2Failed1")
    user.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(user.verdict).to_be_hidden()  # the last sample's PASS would read as the batch's
    user.page.evaluate("dispatchEvent(new Event('afterprint'))")
    report = [(row["sample"], row["state"], row["notes"]) for row in rows_of(user.download("CSV"))]
    assert report == [("007", "pass", "chipped"), ("008", "pass", ""), ("<b>9", "fail", "")]


def test_each_run_has_its_own_name_and_notes_which_can_be_amended(user, service):
    user.open(f"measure?design={service.ids.design}")
    user.unfold("Options")
    user.field("Time limit").fill("0.00002")
    user.field("Sample name").fill("Drum 1")
    user.field("Notes").fill("dented")
    user.measure()
    expect(user.verdict.locator("strong")).to_have_text("Inconclusive")
    expect(user.field("Notes")).to_have_value("")
    user.field("Sample name").fill("Drum 2")
    user.button("Measure for up to 100 µs").click()
    expect(user.page.locator(".recent tr", has_text="Drum 1")).to_have_count(2)
    assert service.api.ok("GET", "/runs")["items"][0]["notes"] == "dented"
    expect(user.field("Sample name")).to_have_value("Drum 2")

    user.tab("Libraries")
    service.api.make("/runs", design_id=service.ids.design, sample="Drun 3")
    user.tab("Measure")
    expect(user.verdict).to_contain_text(re.compile("Drun 3Last result.*alpha"))
    user.link("Record, report and export").click()
    user.unfold("Amend the name or notes")
    user.field("Sample name").fill("Drum 3")
    user.field("Reason").fill("A slip")
    user.button("Amend").click()
    expect(user.page.get_by_role("heading", level=1)).to_have_text("Measurement report: Drum 3")
    expect(user.page.get_by_role("row", name="Drun 3")).to_contain_text("A slip")


def test_a_limit_raises_the_alarm_and_the_session_opens_whole_with_its_unknowns(user, service):
    api = service.api
    model = api.make("/models", library_id=service.ids.library, task="quantify")
    design = api.make("/designs", model_id=model["id"], exposure_s=1, method="raster")
    api.show(0.7 * toy.RATES["alpha"] + 0.3 * toy.RATES["beta"])
    user.open(f"measure?design={design['id']}")
    user.field("Continuous").check()
    user.field("Every").fill("0.3")
    user.button("Add an alarm limit").click()
    user.field("At most").fill("60")
    user.page.reload()
    user.measure()
    expect(user.main).to_contain_text(re.compile(r"Alarm\. alpha is at \d\d\.\d%, over its limit of 60%"))
    api.show(toy.STRANGER)
    user.page.evaluate("sessionStorage.clear()")
    user.open(f"measure?design={service.ids.design}")
    expect(user.field("Design")).to_be_disabled()
    expect(user.field("At most")).to_have_value("60")
    expect(user.field("Design")).to_have_value(design["id"])
    expect(user.plot("Results over time")).to_contain_text("Unknown")
    expect(user.status).to_contain_text("Alarm")
    user.button("Stop").click()
    expect(user.main).to_contain_text("Stopped. Last result")
    user.tab("History")
    user.link("Continuous").click()
    user.page.locator("tbody a").first.click()
    expect(user.main).to_contain_text("alpha: at most 60%")
    done = api.ok("GET", "/runs", design_id=design["id"], status="done", count=True)["total"]
    assert len(user.plotted("Results over time")[0]["x"]) == done


def test_history_finds_exactly_counts_exports_what_is_ticked_and_keeps_its_filters(user, service):
    for sample in ("Vial 1", "Vial 1", "Vial 10", "Vial 11"):
        service.api.make("/runs", design_id=service.ids.design, sample=sample)
    user.open("history")
    user.field("Sample").fill("vial 1")
    expect(user.main).to_contain_text("2 runs")
    assert len(rows_of(user.download("CSV"))) == 2
    user.field("Tick Vial 1").check()
    user.page.locator("tbody a").last.click()
    user.link("History").click()
    expect(user.field("Sample")).to_have_value("vial 1")
    expect(user.main).to_contain_text("Export the 1 ticked")
    assert len(rows_of(user.download("CSV"))) == 1
    user.field("Chemical").fill("alph")
    expect(user.main).to_contain_text("No run matches.")
