"""The page where tokens are required, and under a reservation."""

from contextlib import closing

from playwright.sync_api import expect

from fewphoton.store import Database, Tokens
from tests.service import kept

CHANGING = ":is(main, footer) :enabled:not(option, fieldset, .reads *, .modebar *)"


def test_sign_in_measure_meet_a_reservation_and_sign_out(operator, tmp_path):
    def sign_in(token):
        dialog.get_by_label("Token").fill(token)
        operator.button("Sign in").click()

    with kept.opened(tmp_path, require_tokens=True) as (api, _), closing(Database(tmp_path, guest=True)) as database:
        api.headers["Authorization"] = f"Bearer {kept.TOKEN}"
        secret, page = Tokens(database).create("night shift", "operator"), operator.page
        dialog = page.get_by_role("dialog", name="Sign in")
        operator.begin(api.url)
        operator.expects_failed_requests("401", "409")
        operator.open("measure")
        sign_in("wrong")
        expect(dialog).to_contain_text("not valid")
        expect(operator.status).to_contain_text("Signed out")
        sign_in(secret)
        expect(page.get_by_role("banner")).to_contain_text("night shift")

        operator.measure()
        expect(operator.verdict).to_contain_text("Predicted")
        assert api.ok("GET", "/runs")["items"][0]["started_by"] == "night shift"
        assert secret not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
        assert (page.evaluate("document.cookie"), page.locator("dialog input").input_value()) == ("", "")

        api.ok("POST", "/instrument/reservation", {"holder": "<b>plate 7"})
        expect(operator.status).to_contain_text("Reserved by <b>plate 7")
        operator.measure()
        expect(operator.main).to_contain_text("reserved by <b>plate 7 (robot)")

        operator.field("Notes").fill("for nobody else")
        operator.button("Sign out").click()
        expect(dialog).to_be_visible()
        expect(operator.verdict).to_have_count(0)

        sign_in(Tokens(database).create("visitor", "read-only"))
        expect(operator.field("Notes")).to_have_value("")
        newest = {kind: api.ok("GET", f"/{kind}")["items"][0]["id"] for kind in ("libraries", "designs", "runs")}
        for screen in ("measure", "map", "instrument", "libraries", *(f"{kind}/{id}" for kind, id in newest.items())):
            operator.open(screen)
            expect(page.locator("main:not([inert]) :disabled").first).to_be_attached()
            expect(page.locator(CHANGING)).to_have_count(0)
        assert operator.download("CSV").suggested_filename == "runs.csv"
        page.goto("about:blank")
    assert operator.complaints == []
