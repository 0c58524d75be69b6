"""The web page in Chromium: History with 100,000 runs, and memory over an hour's worth of continuous results.

python -m tests.benchmarks.page
"""

import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.benchmarks import service
from tests.service.toy import serving
from tests.web.browser import launched

HISTORY = 100_000
RESULTS = 3600  # an hour at the default interval of 1 s
INTERVAL_S = 0.1

# From the action until the table has changed and been painted, on the page's own clock.
TIMED = """([selector, value]) => new Promise((resolve) => {
  const [main, started] = [document.querySelector("main"), performance.now()];
  const shown = () => main.querySelector(".history :is(table, .empty)");
  const before = shown();
  new MutationObserver((_, observer) => {
    if (!shown() || shown() === before) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - started)));
  }).observe(main, { childList: true, subtree: true });
  const control = document.querySelector(selector);
  if (value === null) return control.click();
  control.value = value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
})"""
COUNT_DRAWS = "() => { const { react } = Plotly; window.draws = 0; Plotly.react = (...a) => (draws++, react(...a)); }"


def history(user, api, design, folder):
    api.make("/runs", design_id=design["id"], mode="fixed", sample="vial")
    service.copy_the_last_run(folder, HISTORY)
    steps = {
        "Opening it": ("nav a[href='#/history']", None),
        "The next page": ("a[href*=before]", None),
        "A search that matches one run": ("[name=search]", "vial 77777"),
        "A search that matches none": ("[name=search]", "nowhere"),
    }
    taken_ms = {name: [] for name in steps}
    for _ in range(9):
        user.open("designs")
        expect(user.link("New design")).to_be_visible()
        for name, step in steps.items():
            taken_ms[name].append(user.page.evaluate(TIMED, step))
    for name, times_ms in taken_ms.items():
        print(f"History of {HISTORY:,} runs. {name}: {statistics.median(times_ms):.0f} ms on the clock (median)")


def monitoring(user, api, design):
    devtools = user.page.context.new_cdp_session(user.page)
    devtools.send("Performance.enable")
    request = {"design_id": design["id"], "mode": "fixed", "closed_set": True}
    monitor = api.ok("POST", "/monitors", {**request, "interval_s": INTERVAL_S, "max_runs": RESULTS})
    user.open(f"measure?show={monitor['id']}")
    user.plotted("Results over time")
    user.page.evaluate(COUNT_DRAWS)
    for results in range(600, RESULTS + 1, 600):
        while (monitor := api.ok("GET", f"/monitors/{monitor['id']}"))["n_runs"] < results:
            assert not monitor["error"], monitor["error"]
            user.page.wait_for_timeout(500)
        if results == RESULTS:
            expect(user.main).to_contain_text("Stopped. Last result")
        devtools.send("HeapProfiler.collectGarbage")
        now = {one["name"]: one["value"] for one in devtools.send("Performance.getMetrics")["metrics"]}
        print(
            f"After {results} results and {user.page.evaluate('draws')} chart redraws: "
            f"heap {now['JSHeapUsedSize'] / 1e6:.1f} MB, {now['Nodes']} nodes, {now['JSEventListeners']} listeners"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data_dir, serving(data_dir) as (api, _), launched() as user:
        library = api.ok("POST", "/libraries/demo")
        model = api.make("/models", library_id=library["id"])
        design = api.make("/designs", model_id=model["id"], n_masks=10, exposure_s=0.02)
        api.ok("PUT", "/instrument/sample", {"library_id": library["id"], "chemical": "ethanol"})
        user.begin(api.url)
        monitoring(user, api, design)
        history(user, api, design, Path(data_dir))
        assert user.complaints == [], user.complaints
