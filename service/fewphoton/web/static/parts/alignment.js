// The live count rate, to focus and align by.

import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { plot } from "../plot.js";
import { attempt, card, errorPlace, hint, notice, row } from "../ui.js";
import * as words from "../words.js";

const PATTERNS = [
  ["on", "All on"],
  ["off", "All off"],
  ["band", "One band"],
];

const trace =
  ({ rates_hz = [], dwell_s = 0 }) =>
  (colours) => ({
    data: [
      {
        x: rates_hz.map((_, index) => (index + 1 - rates_hz.length) * dwell_s),
        y: rates_hz,
        mode: "lines",
        line: { color: colours.accent, width: 2 },
      },
    ],
    layout: {
      xaxis: { title: "Seconds of counting before now", range: [-Math.max(10, rates_hz.length * dwell_s), 0] },
      yaxis: rates_hz.length
        ? { title: "Counts/s", rangemode: "tozero" }
        : { title: "Counts/s", range: [0, 1], showticklabels: false },
    },
  });

/** `going` is an alignment that is already under way, if any. */
export function alignment(going, signal) {
  const [rate, peak, chart, error] = [
    h("output", { "aria-live": "off" }, words.NONE),
    hint("Start, then adjust the focus until the rate is highest."),
    plot("Count rate", trace({}), 220),
    errorPlace(),
  ];
  const stop = h(
    "button",
    { type: "button", hidden: true, onclick: () => attempt(stop, error, () => api.cancel(going.id)) },
    "Stop",
  );

  async function watch(work) {
    going = work;
    stop.hidden = false;
    const ended = await api.follow(work, signal, (now) => {
      if (now.id !== going.id || !now.readings) return;
      fill(rate, words.count(now.rate_hz));
      fill(peak, `${api.unfinished(now) ? "Live" : "Stopped"}. Highest so far: ${words.rate(now.peak_rate_hz)}`);
      chart.show(trace(now));
    });
    if (ended.id !== going.id) return;
    stop.hidden = true;
    if (ended.error) fill(error, notice("bad", ended.error));
  }

  async function begin({ pattern, from, to }) {
    if (going) await api.cancel(going.id);
    watch(await api.post("/alignments", { pattern, band_cm1: pattern === "band" ? [from, to] : null }));
  }

  const band = forms.pair(
    forms.numberField("From", "from", { unit: "cm⁻¹", value: 780, required: true, "data-field": "band_cm1" }),
    forms.numberField("To", "to", { unit: "cm⁻¹", value: 820, required: true, "data-field": "band_cm1" }),
  );
  const onchange = () => (band.hidden = form.elements.pattern.value !== "band");
  const mirrors = forms.selectField("Mirrors", "pattern", PATTERNS, { value: going?.pattern, onchange });
  const form = forms.form(null, begin, h("div.inline", mirrors, band, row(forms.submit("Start"), stop)), error);
  going?.band_cm1?.forEach((edge, index) => (form.elements[["from", "to"][index]].value = edge));
  onchange();
  if (going) watch(going);
  return card("Alignment", h("div", h("div.rate", rate, h("span", "counts/s")), peak), chart, form);
}
