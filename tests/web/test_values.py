"""From numbered labels to a predicted value, as an operator goes."""

import re

from playwright.sync_api import expect

from tests.service import toy


def test_a_calibration_is_made_and_used(user, service):
    content = re.sub(rb"S\d\d,|sample,", b"", toy.calibration_csv("label"))
    user.open(f"libraries/{service.api.library(content)['id']}")
    expect(user.main).to_contain_text("Are they values")
    user.field("Property").fill("<i>API")
    user.field("Unit").fill("mg")
    user.button("Yes, they are values").click()
    user.button("Edit").click()
    user.page.locator(".values").get_by_label("40.0").fill("40,5")
    user.button("Save the values").click()
    expect(user.main).to_contain_text("10 to 40.5")

    user.button("Learn a model").click()
    expect(user.main).to_contain_text("Cross-validated error")
    assert sum(len(trace["x"]) for trace in user.plotted("Predicted against known")[1:]) == 32
    user.link("Design masks").click()
    user.field("to within").fill("1.5")
    user.button("Design masks").click()
    expect(user.main).to_contain_text(re.compile("At best.*also rules out a foreign sample"))
    user.link("Measure with this design").click()
    user.measure("26.0")
    expect(user.verdict).to_contain_text(re.compile(r"Predicted · <i>API.*2[3-8]\.\d+ ± [\d.]+\smg", re.S))

    user.field("Continuous").check()
    user.button("Add an alarm limit").click()
    user.field("At most").fill("20")
    user.measure()
    expect(user.main).to_contain_text("over its limit of 20")
    assert 22 < user.plotted("Results over time")[0]["y"][0] < 30
    user.button("Stop all").click()

    user.tab("Map")
    user.field("Pixels across").select_option("32")
    user.button("Map").click()
    expect(user.main).to_contain_text(re.compile(r"<i>API: mean 2[56]"))
    user.page.get_by_label("The map.").hover()
    expect(user.page.locator(".pointed")).to_contain_text("±")
