"""A large map through the whole service, and the page's response with it on screen.

python -m tests.benchmarks.map_page
"""

import statistics
import tempfile
import time

from playwright.sync_api import expect

from tests.benchmarks import pages
from tests.service.toy import serving
from tests.web.browser import launched

SIDE = 1024
ZOOMING = """async (canvas) => {
  const frame = () => new Promise(requestAnimationFrame);
  const { left, top, width, height } = canvas.getBoundingClientRect();
  const at = { clientX: left + width / 2, clientY: top + height / 2, cancelable: true };
  const lengths = [];
  for (let step = 0, before = await frame(); step < 60; step++) {
    canvas.dispatchEvent(new WheelEvent("wheel", { ...at, deltaY: step % 20 < 10 ? -1 : 1 }));
    const now = await frame();
    lengths.push(now - before);
    before = now;
  }
  return lengths;
}"""


def seconds(act):
    started = time.perf_counter()
    act()
    return time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, serving(folder) as (api, _), launched() as user:
        library = api.ok("POST", "/libraries/demo", of="tablet")["id"]
        design = api.make("/designs", model_id=api.make("/models", library_id=library)["id"])["id"]
        api.ok("PUT", "/instrument/sample", {"library_id": library, "tablet": True})
        making_s = seconds(lambda: api.make("/maps", design_id=design, rows=SIDE, columns=SIDE, closed_set=True))
        user.begin(api.url)
        user.open(f"maps/{api.ok('GET', '/maps')['items'][0]['id']}")
        expect(user.main).to_contain_text("A plus marks")
        user.field("Layer").select_option("brightness_hz")
        switching_s = seconds(lambda: user.page.locator(".ramp i").wait_for())
        frames_ms = user.page.get_by_label("The map.").evaluate(ZOOMING)
    pages.write_section(
        "results.md",
        "maps-page",
        f"The map takes {making_s:.0f} s from the request to the reply. On the page, another layer shows in "
        f"{switching_s:.2f} s.\nWhile zooming, the median frame takes {statistics.median(frames_ms):.0f} ms and the "
        f"longest {max(frames_ms):.0f} ms.",
    )
