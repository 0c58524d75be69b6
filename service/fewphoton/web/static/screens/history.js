// Every run, a page at a time.

import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { found } from "../parts/answers.js";
import { historyKinds, recordList, sampleOf, searchFields, timeOf } from "../parts/records.js";
import { action, download, heading, hint, marks, reading, row, stateTag } from "../ui.js";
import * as words from "../words.js";

const VERDICTS = ["identified", "mixture", "quantified", "predicted", "unknown", "inconclusive"];
const VERIFIED = ["pass", "fail", "undecided"];
const OUTCOMES = [
  ["", "Any"],
  ...[...VERDICTS, ...VERIFIED, "failed", "cancelled"].map((status) => [status, words.stateOf({ status }).word]),
];
const FORMATS = { csv: "CSV", json: "JSON", hdf5: "HDF5" };
const ONLY = { monitor_id: "Only the runs of one continuous measurement.", batch_id: "Only the runs of one batch." };
export const RUN_COLUMNS = {
  Time: timeOf,
  Sample: sampleOf,
  Outcome: stateTag,
  Answer: (run) => [
    run.chemical || run.value !== null ? h("b", found(run)) : h("span.hint", run.verdict ? found(run) : run.error),
    run.expect && run.expect !== run.chemical && h("span.hint", ` (expected ${run.expect})`),
  ],
  "#Sure": (run) => (run.chemical ? words.chance(run.confidence) : words.NONE),
  "#Photons": (run) => words.count(run.photons),
  "#Exposure": (run) => words.seconds(run.exposure_s),
  Marks: (run) => row(marks(run)),
};

/** The API's filters. A day is the operator's own, from midnight to midnight. */
function filters({ outcome, from, to, ...exact }) {
  const instant = (day, time) => day && (new Date(`${day}T${time}`).toJSON() ?? day);
  const ending = VERDICTS.includes(outcome) ? "verdict" : VERIFIED.includes(outcome) ? "outcome" : "status";
  return { ...exact, [ending]: outcome, since: instant(from, "00:00"), until: instant(to, "23:59:59.999") };
}

/** Exports of the ticked runs, or else of all that match. Ticks last through pages, filters and records. */
function exporting() {
  const [place, ticked] = [row(), new Set(JSON.parse(sessionStorage.getItem("ticked")))];
  let matching = null;

  function show() {
    sessionStorage.setItem("ticked", JSON.stringify([...ticked]));
    const which = ticked.size ? { id: [...ticked] } : matching;
    const title = ticked.size ? `Export the ${words.count(ticked.size)} ticked` : "Export all that match";
    const files = Object.entries(FORMATS).map(([format, name]) =>
      download(name, "/exports/runs", { ...which, format }),
    );
    fill(place, which && [hint(title), files, ticked.size > 0 && reading(action("Untick all", untick, "quiet"))]);
  }

  function untick() {
    ticked.clear();
    document.querySelectorAll(".history td :checked").forEach((box) => (box.checked = false));
    show();
  }

  function tick(run) {
    const onchange = ({ target }) => (ticked[target.checked ? "add" : "delete"](run.id), show());
    const label = `Tick ${run.sample || run.id}`;
    return reading(h("input", { type: "checkbox", checked: ticked.has(run.id), "aria-label": label, onchange }));
  }

  return { place, tick, onPage: (chosen, page) => ((matching = page.total ? chosen : null), show()) };
}

export async function history({ query, signal }) {
  const designs = words.named(await api.list("/designs", { status: "done", hidden: true }));
  const { place, tick, onPage } = exporting();
  const fields = [
    searchFields(query),
    forms.textField("Chemical", "chemical", {
      type: "search",
      value: query.chemical,
      placeholder: "Found, or a component",
    }),
    forms.selectField("Outcome", "outcome", OUTCOMES, { value: query.outcome }),
    forms.selectField("Design", "design_id", [["", "Any"], ...designs], { value: query.design_id }),
    forms.textField("From", "from", { type: "date", value: query.from }),
    forms.textField("To", "to", { type: "date", value: query.to }),
  ];
  const layout = { "": tick, ...RUN_COLUMNS };
  return [
    heading("History", { about: ONLY[Object.keys(ONLY).find((name) => query[name])], actions: place }),
    historyKinds("/history"),
    await recordList({
      path: "/history",
      source: "/runs",
      query,
      signal,
      fields,
      layout,
      noun: "run",
      filters,
      onPage,
    }),
  ];
}
