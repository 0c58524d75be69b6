"""From an empty install."""

import csv
import io

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service import toy

MARKUP = "<img src=x onerror=alert(1)>"
PLOTLY_MARKUP = "<b>a&amp;b</b>"


@pytest.fixture
def service(empty):
    return empty


def file(name, content):
    return {"name": name, "mimeType": "text/csv", "buffer": content}


def test_upload_learn_design_measure_export_and_names_stay_text(user, service):
    user.open()
    user.link("Add your spectra").click()
    spectra = dict(zip([MARKUP, PLOTLY_MARKUP, "gama"], toy.RATES.values(), strict=True))
    user.choose("Choose files", file("bench.csv", toy.csv(spectra)))
    user.button("Import").click()
    expect(user.main).to_contain_text("One spectrum a row")
    expect(user.plot("The library's spectra")).to_contain_text(MARKUP)

    user.field("Label of gama").fill("gamma")
    user.button("Save as a new version").click()
    expect(user.main).to_contain_text("bench (version 2)")
    user.button("Learn a model").click()
    user.link("Design masks").click()
    user.field("How sure").select_option(label="Right 999 times in 1,000")
    user.field("How fast").fill("99,5")
    user.button("Design masks").click()
    expect(user.page.get_by_role("heading", level=1)).to_have_text("bench (version 2): identify")
    user.page.reload()
    for name in ("A mask over the library's spectra", "Confusion matrix"):
        expect(user.plot(name)).to_contain_text(PLOTLY_MARKUP)
    expect(user.plot("Accuracy against exposure")).to_contain_text("As many random masks")
    (design,) = service.api.ok("GET", "/designs")["items"]
    assert (design["goal"]["exposure_s"], design["goal"]["target_accuracy"]) == (pytest.approx(0.0995), 0.999)
    assert user.plotted("All masks")[0]["z"] == service.api.ok("GET", f"/designs/{design['id']}")["masks"]

    user.link("Measure with this design").click()
    user.field("Sample name").fill(MARKUP)
    user.field("Notes").fill("from the top shelf")
    user.measure(MARKUP)
    expect(user.verdict.locator("strong")).to_have_text(MARKUP)
    expect(user.verdict).to_contain_text("Simulated")
    expect(user.plot("Spectrum")).to_contain_text(f"Library: {MARKUP}")
    (run,) = service.api.ok("GET", "/runs")["items"]
    run = service.api.ok("GET", f"/runs/{run['id']}")
    assert run["target_confidence"] == 0.999
    assert user.plotted("Spectrum")[2]["y"] == run["spectrum_hz"]
    expect(user.verdict).to_contain_text(f"Photons{run['photons']:,}")

    user.link("Record, report and export").click()
    expect(user.main).to_contain_text("from the top shelf")
    (row,) = csv.DictReader(io.StringIO(user.download("CSV").path().read_text("utf-8-sig")))
    assert (row["id"], row["chemical"]) == (run["id"], MARKUP)
    user.tab("History")
    expect(user.page.get_by_role("cell", name=MARKUP, exact=True)).to_have_count(2)
    assert user.main.locator("img").count() == 0


def test_the_demo_is_one_click_away(user):
    user.open()
    user.button("Try the demo").click()
    user.measure()
    expect(user.verdict.locator("strong")).to_have_text("acetone")
    expect(user.verdict).to_contain_text("SimulatedSynthetic")


def test_a_folder_names_its_chemicals_and_a_bad_file_is_explained(user, service, tmp_path):
    for chemical, rates in toy.RATES.items():
        (tmp_path / "shelf" / chemical).mkdir(parents=True)
        for repeat in (1, 2):
            lines = [f"{x},{y * repeat}" for x, y in zip(toy.CENTRES, rates, strict=True)]
            (tmp_path / "shelf" / chemical / f"{repeat}.csv").write_text("\n".join(lines))
    user.expects_failed_requests("422")
    user.open("libraries")
    user.choose("Choose files", file("torn.csv", b"400,1\n500,#DIV/0!\n600,3\n700,1\n"))
    user.field("Library name").fill("Shelf 2")
    user.button("Import").click()
    expect(user.page.locator("form").get_by_role("alert")).to_contain_text("torn.csv, line 2")

    user.button("Clear").click()
    user.drop(tmp_path / "shelf")
    expect(user.main).to_contain_text("6 files")
    user.button("Import").click()
    user.link("2 spectra").first.click()
    user.field("Remove spectrum 2").check()
    user.button("Save as a new version").click()
    expect(user.main).to_contain_text("5 spectra of 3 chemicals")
    newest = service.api.ok("GET", "/libraries")["items"][0]
    assert newest["name"] == "Shelf 2"
    assert service.api.ok("GET", f"/libraries/{newest['id']}")["chemicals"] == list(toy.RATES)


def test_a_design_shows_progress_through_a_reload_and_is_cancelled(user, service):
    service.api.ok("PUT", "/instrument/simulator", {"channels": 2048})
    model = service.api.make("/models", library_id=service.api.ok("POST", "/libraries/demo")["id"])
    user.open(f"designs/new?model={model['id']}")
    user.field("See the spectrum too").check()
    user.button("Design masks").click()
    expect(user.page.get_by_role("progressbar")).to_be_visible()
    user.page.reload()
    user.button("Cancel").click()
    expect(user.main).to_contain_text("Cancelled before it finished")
    (design,) = service.api.ok("GET", "/designs")["items"]
    assert (design["status"], design["goal"]["beta"] < 0) == ("cancelled", True)


def test_guided_calibration_the_daily_check_and_rebuilding(user, service):
    service.api.ok("PUT", "/instrument/simulator", {"channels": 128, "range_cm1": [200, 3200], "blur_channels": 0.5})
    shift_cm1 = np.arange(100.0, 3400, 10)
    spectra = {name: toy.spectrum((*bands, 2900), shift_cm1) for name, bands in toy.BANDS.items()}
    model = service.api.make("/models", library_id=service.api.library(toy.csv(spectra, shift_cm1))["id"])
    design = service.api.make("/designs", model_id=model["id"], exposure_s=0.1, n_masks=3)

    def calibrate(sample):
        user.field("Simulated sample").select_option(label=sample)
        user.button("Start").click()

    user.open("instrument")
    expect(user.status).to_contain_text("Daily check due")
    user.link("Start: Dark rate").click()
    expect(user.main).to_contain_text("Block the laser")
    calibrate("Nothing (dark)")
    user.link("Next: Leakage").click()
    calibrate("Standard: cyclohexane")
    user.link("Next: Raman shift axis").click()
    calibrate("Standard: cyclohexane")
    expect(user.plot("The standard's spectrum")).to_contain_text("Fitted")
    user.link("Next: Response to a library").click()
    for chemical in ("alpha", "gamma"):
        user.link("Record a spectrum").click()
        user.field("Chemical").select_option(chemical)
        user.field("Simulated sample").select_option(label=chemical)
        user.button("Record").click()
        user.link("Back to the calibration").click()
    user.button("Start").click()
    expect(user.page.get_by_role("cell", name="gamma")).to_be_visible()
    user.link("Bring the designs up to date").click()
    user.button("Bring it up to date").click()
    expect(user.link("Measure with this design")).to_be_visible()

    user.status.get_by_role("link", name="Daily check due").click()
    calibrate("Standard: cyclohexane")
    expect(user.main).to_contain_text("The check passed")
    expect(user.status).to_contain_text("Checked just now")
    user.open(f"measure?design={design['id']}")
    expect(user.button("Measure")).to_be_disabled()
    user.button("Use the newer design").click()
    user.page.wait_for_url(lambda url: design["id"] not in url)
    user.measure("beta")
    expect(user.verdict.locator("strong")).to_have_text("beta")
