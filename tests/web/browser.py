"""Real Chromium, and the page as an operator handles it."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000


def chromium():
    """The browser's path, or None."""
    names = [os.environ.get("FEWPHOTON_CHROMIUM"), "chromium", "chromium-browser", "google-chrome", "chrome"]
    return next(filter(None, map(shutil.which, filter(None, names))), None)


@contextmanager
def launched(**options):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=["--disable-gpu", "--disable-quic"])
        page = browser.new_page(viewport={"width": 1200, "height": 800}, **options)
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield Operator(page)
        browser.close()


class Operator:
    """Finds controls by their visible names. `complaints` are what no test may leave behind."""

    def __init__(self, page):
        self.page = page
        self.begin("")
        self.verdict = self.page.get_by_role("region", name="Verdict")
        self.status = self.page.get_by_role("contentinfo")
        self.main = self.page.get_by_role("main")
        self.page.on("console", self._logged)
        self.page.on("pageerror", lambda error: self.complaints.append(error.stack))
        self.page.on("dialog", lambda dialog: (self.complaints.append("A dialog opened"), dialog.dismiss()))
        self.page.on("request", self._requested)

    def begin(self, url):
        self.url, self.complaints, self._expected = url, [], []

    def _logged(self, message):
        refusal = message.text.startswith("Failed to load resource") and any(x in message.text for x in self._expected)
        if message.type == "error" and not refusal:
            self.complaints.append(f"{message.text} at {message.location['url']}")

    def _requested(self, request):
        if not request.url.removeprefix("blob:").startswith((f"{self.url}/", "data:")):
            self.complaints.append(f"A request to {request.url}")

    def expects_failed_requests(self, *causes):
        """Chromium itself logs each one as an error."""
        self._expected += causes

    def open(self, address=""):
        self.page.goto(f"{self.url}/#/{address}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.main.get_by_role("link", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label).first

    def tab(self, name):
        self.page.get_by_role("navigation").get_by_role("link", name=name).click()

    def plot(self, name):
        return self.page.get_by_role("figure", name=name, exact=True)

    def plotted(self, name):
        """The chart's traces, once it is drawn."""
        drawn = self.plot(name).locator(".js-plotly-plot")
        return drawn.evaluate("chart => chart.data")

    def choose(self, button, files):
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files(files)

    def drop(self, *paths):
        devtools, box = self.page.context.new_cdp_session(self.page), self.main.bounding_box()
        dragged = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            devtools.send("Input.dispatchDragEvent", {"type": step, "x": 99, "y": box["y"] + 99, "data": dragged})

    def unfold(self, summary):
        self.page.locator("summary", has_text=summary).click()

    def download(self, button):
        with self.page.expect_download() as download:
            self.button(button).click()
        return download.value

    def measure(self, sample=None):
        if sample:
            self.field("Simulated sample").select_option(label=sample)
        self.button("Measure").click()
