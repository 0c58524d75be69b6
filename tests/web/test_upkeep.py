"""Trusting the instrument, and keeping libraries and designs up."""

import re

from playwright.sync_api import expect

from tests.service import toy


def two_columns(path, rates, x=toy.CENTRES, heading=""):
    path.write_text(heading + "\n".join(f"{a},{b}" for a, b in zip(x, rates, strict=True)))
    return path


def test_a_failed_check_stops_measuring_until_it_is_overridden_and_then_marks_every_result(user, service):
    user.open("calibrations/new?kind=check")
    user.field("Simulated sample").select_option(label="Nothing (dark)")
    user.button("Start").click()
    expect(user.status).to_contain_text("Check failed")
    user.open(f"measure?design={service.ids.design}")
    expect(user.main).to_contain_text("The instrument failed its check")
    expect(user.button("Measure")).to_be_disabled()
    expect(user.verdict).to_contain_text("Not ready")
    user.unfold("Override it")
    user.field("Reason").fill("The standard is lost")
    user.button("Override, and mark every result").click()
    user.measure("alpha")
    expect(user.verdict).to_contain_text(re.compile("Check overridden.*alpha"))
    user.link("Record, report and export").click()
    expect(user.main).to_contain_text(re.compile("Failed, and overridden.*The standard is lost"))


def test_a_dark_rate_with_the_lid_open_needs_confirming_and_can_be_withdrawn(user, service):
    def dark_rate_hz():
        return service.api.ok("GET", "/instrument")["detector"]["dark_rate_hz"]

    service.api.show([0] * toy.CHANNELS)
    before_hz = service.api.make("/calibrations", kind="dark")["dark_rate_hz"]
    service.api.ok("PUT", "/instrument/faults", {"saturated": True})
    user.open("calibrations/new?kind=dark")
    user.button("Start").click()
    expect(user.main).to_contain_text("It is not in force. It is far above")
    assert dark_rate_hz() == before_hz
    user.field("Reason").fill("A new detector")
    user.button("Confirm, and put it in force").click()
    user.unfold("Withdraw this calibration")
    assert dark_rate_hz() > 2000
    user.field("Reason").fill("The lid was open")
    user.button("Withdraw").click()
    expect(user.main).to_contain_text("The lid was open")
    assert dark_rate_hz() == before_hz
    user.tab("Instrument")
    user.link("History").click()
    expect(user.page.locator("tbody tr").first).to_contain_text(re.compile("Dark rate.*Withdrawn"))


def test_a_library_grows_in_one_line_and_its_design_follows_in_one_step(user, service, tmp_path):
    api = service.api
    library = api.library(name="shelf")
    model = api.make("/models", library_id=library["id"])
    design = api.make("/designs", model_id=model["id"], name="solvents", exposure_s=0.1)
    user.expects_failed_requests("422", "409")
    user.open(f"libraries/{library['id']}")
    expect(user.button("Add to the library")).to_be_visible()
    nm = 1e7 / (1e7 / 785 - toy.CENTRES)
    user.drop(two_columns(tmp_path / "delta.csv", toy.STRANGER, nm, "Wavelength (nm),Counts\n"))
    expect(user.main).to_contain_text("1 file: delta.csv")
    user.drop(two_columns(tmp_path / "alpha.csv", 2 * toy.RATES["alpha"]))
    expect(user.main).to_contain_text("2 files")
    user.button("Add to the library").click()
    expect(user.main).to_contain_text("Nothing was saved. delta.csv: the axis is in nm")
    expect(user.field("Laser")).to_be_focused()
    user.field("Laser").fill("785")
    user.button("Add to the library").click()
    expect(user.main).to_contain_text("5 spectra of 4 chemicals")

    user.page.go_back()
    expect(user.main).to_contain_text("This is an earlier version")
    expect(user.button("Save as a new version")).to_have_count(0)
    user.open(f"scans/{api.make('/scans', sample='alpha')['id']}?library={library['id']}")
    for _ in range(2):
        user.button("Add to the library").click()
        expect(user.main).to_contain_text(re.compile(r"shelf \(version 3\).*6 spectra"))
        user.page.go_back()
    user.link("Scans").click()
    expect(user.page.locator("tbody tr").first).to_contain_text("alpha")

    user.open(f"measure?design={design['id']}")
    expect(user.main).to_contain_text("This design is out of date. Its library has a newer version.")
    user.button("Bring it up to date").click()
    expect(user.field("It should be")).to_contain_text("delta")
    user.tab("Measure")
    user.measure("delta")
    expect(user.verdict.locator("strong")).to_have_text("delta")

    user.open(f"designs/{design['id']}")
    expect(user.main).to_contain_text(re.compile("has been replaced.*Typical photons"))
    user.unfold("Rename, hide or delete")
    user.button("Delete…").click()
    user.button("Yes, delete").click()
    user.page.wait_for_url("**/designs")
    user.open(f"libraries/{library['id']}")
    user.unfold("Rename, hide or delete")
    user.button("Delete…").click()
    user.button("Yes, delete").click()
    expect(user.main).to_contain_text("Hide it instead")
    user.button("Hide").click()
    user.tab("Libraries")
    expect(user.link("toy")).to_be_visible()
    expect(user.link("shelf")).to_have_count(0)


def test_a_design_for_some_chemicals_shows_its_time_keeps_its_settings_and_can_cease_to_fit(user, service):
    user.open(f"designs/new?model={service.ids.model}")
    user.unfold("Only some of the chemicals")
    user.field("gamma").uncheck()
    user.field("Name").fill("pair")
    user.button("Design masks").click()
    expect(user.main).to_contain_text(re.compile(r"2 chemicals: 99% right.*Typical time to an answer\d"))
    user.link("Measure with this design").click()
    user.field("It should be").select_option("beta")
    user.unfold("Options")
    user.button("Keep as this design's settings").click()
    expect(user.main).to_contain_text("Kept.")
    assert service.api.make("/runs", design_id="pair")["outcome"] == "fail"

    user.tab("Instrument")
    user.field("Channels").fill("40")
    user.button("Apply").first.click()
    expect(user.status).to_contain_text("40 channels")
    user.tab("Measure")
    expect(user.button("Measure")).to_be_disabled()
    expect(user.page.get_by_role("option", name=f"{service.ids.design} (no longer fits)")).to_be_disabled()


def test_an_error_stands_beside_its_field_in_that_fields_name_and_unit(user, service):
    user.expects_failed_requests("422")
    user.open(f"measure?design={service.ids.design}")
    user.field("Continuous").check()
    user.field("Every").fill("-1")
    user.button("Add an alarm limit").click()
    user.field("At most").fill("180")
    user.measure()
    problems = ["“Every” must be at least 0 s.", "“At most” must be at most 100%."]
    expect(user.page.locator(".problem")).to_have_text(problems)
    user.field("Every").fill("1")
    user.field("At most").fill("20")
    user.field("At least").fill("30")
    user.measure()
    expect(user.page.locator(".problem")).to_have_text(["“At least” is above “At most”."])


def test_the_simulators_panel_shows_what_is_in_place_after_a_reload(user, service):
    mixture = [{"chemical": "gamma", "fraction": 0.8}, {"chemical": "beta", "fraction": 0.2}]
    service.api.ok(
        "PUT", "/instrument/sample", {"library_id": service.ids.library, "mixture": mixture, "brightness": 2}
    )
    user.open("instrument")
    for label, value in {
        "Simulated sample": "mixture",
        "Part 1": "gamma",
        "Fraction 1": "80",
        "Brightness": "2",
    }.items():
        expect(user.field(label)).to_have_value(value)


def test_an_imported_map_is_looked_at_picked_from_and_put_on_the_simulator(user, service):
    user.open(f"libraries/{service.api.library(toy.map_csv())['id']}")
    user.link("View, and pick spectra").click()
    expect(user.main).to_contain_text("6 rows × 8 columns")
    expect(user.main).to_contain_text("The mean of 48 spectra")
    user.button("Put it on the simulator").click()
    expect(user.main).to_contain_text("It is in place")
    user.button("Find the purest").click()
    expect(user.page.get_by_label("Name, for")).to_have_count(3)
    user.button("Remove it").first.click()
    user.page.get_by_label("The map.").click(position={"x": 5, "y": 5})
    expect(user.main).to_contain_text("One spectrum, from row 0 and column 0")
    user.button("Add these pixels as a chemical").click()
    user.page.keyboard.type("<b>oil")
    user.button("Make the library").click()
    expect(user.main).to_contain_text("3 spectra of 3 chemicals")
    expect(user.field("Label of <b>oil")).to_be_visible()
