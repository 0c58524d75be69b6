"""The Map screen, on a scene with one grain that the library lacks."""

import re

from playwright.sync_api import expect

from tests.service import scene, toy


def test_an_unknown_grain_is_clicked_recorded_and_then_named(user, service):
    api, names = service.api, scene.NAMES.copy()
    names[2:10, 18:28] = "delta"
    scene.show(api, api.library(toy.csv(toy.RATES | {"delta": toy.STRANGER}))["id"], names, field_um=[300, 200])
    user.open(f"map?design={service.ids.design}")
    user.field("Pixels across").select_option("32")
    expect(user.main).to_contain_text(re.compile(r"About \d"))
    user.button("Map").click()
    expect(user.link("Record, report and export")).to_be_visible()
    expect(user.main).to_contain_text(re.compile(r"Unknown1[2-4]"))

    picture = user.page.get_by_label("The map.")
    size = picture.bounding_box()
    grain = {"x": size["width"] * 23 / 30, "y": size["height"] * 6 / 20}
    picture.click(position=grain)
    user.field("Its name").fill("<b>chalk")
    user.button("Record it and map again").click()
    expect(user.main).to_contain_text(re.compile(r"<b>chalk1[2-4]"))
    expect(user.link("Record, report and export")).to_be_visible()
    picture.hover(position=grain)
    expect(user.page.locator(".pointed")).to_contain_text("<b>chalk")

    user.button("Draw a box").click()
    picture.drag_to(picture, source_position={"x": 3, "y": 3}, target_position=grain)
    with user.page.expect_response(f"{api.base_url}maps") as started:
        user.button("Map it finer").click()
    finer = api.ok("GET", f"/maps/{started.value.json()['id']}", wait=100)
    assert (finer["columns"], finer["status"]) == (32, "done")
    assert 220 < finer["width_um"] < 245
    user.open("maps")
    user.main.get_by_role("row").nth(1).get_by_role("link").first.click()
    expect(user.main).to_contain_text("Area shares")
