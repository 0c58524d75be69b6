// Every run, a page at a time.

import { address, remember } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { found } from "../parts/answers.js";
import {
  attempt,
  download,
  errorPlace,
  heading,
  hint,
  link,
  linkButton,
  linkTo,
  marks,
  row,
  stack,
  stateTag,
  table,
} from "../ui.js";
import * as words from "../words.js";

const PAGE = 50;
const TYPING_MS = 250;
const VERDICTS = ["identified", "mixture", "quantified", "unknown", "inconclusive"];
const VERIFIED = ["pass", "fail", "undecided"];
const OUTCOMES = [
  ["", "Any"],
  ...[...VERDICTS, ...VERIFIED, "failed", "cancelled"].map((status) => [status, words.stateOf({ status }).word]),
];
const LAYOUT = {
  Time: (run) => h("time", linkTo(run.id, words.when(run.created_at))),
  Sample: (run) => run.sample || words.NONE,
  Outcome: stateTag,
  Answer: (run) => [
    run.chemical ? h("b", run.chemical) : h("span.hint", run.verdict ? found(run) : run.error),
    run.expect && run.expect !== run.chemical && h("span.hint", ` (expected ${run.expect})`),
  ],
  "#Sure": (run) => (run.chemical ? words.chance(run.confidence) : words.NONE),
  "#Photons": (run) => words.count(run.photons),
  "#Exposure": (run) => words.seconds(run.exposure_s),
  Marks: (run) => row(marks(run)),
};

/** The API's filters. A day is the operator's own, from midnight to midnight. */
function filters({ outcome, from, to, search, design_id, monitor_id }) {
  const instant = (day, time) => day && (new Date(`${day}T${time}`).toJSON() ?? day);
  const ending = {
    [VERDICTS.includes(outcome) ? "verdict" : VERIFIED.includes(outcome) ? "outcome" : "status"]: outcome,
  };
  return {
    search,
    design_id,
    monitor_id,
    ...ending,
    since: instant(from, "00:00"),
    until: instant(to, "23:59:59.999"),
  };
}

export function historyKinds(current) {
  const kinds = Object.entries({ "#/history": "Runs", "#/maps": "Maps" });
  return h(
    "nav.kinds",
    { "aria-label": "Kind of record" },
    kinds.map(([href, text]) => h("a", { href, "aria-current": href === current && "true" }, text)),
  );
}

export async function history({ query, signal }) {
  const designs = words.named(await api.list("/designs", { status: "done" }));
  const [results, exports, error] = [stack(), row(), errorPlace()];
  let [latest, typing] = [null, null];

  async function load({ before, ...chosen }) {
    const mine = (latest = {});
    const page = await api.get("/runs", { ...filters(chosen), before, limit: PAGE });
    if (mine !== latest) return;
    const pages = [
      before && linkButton(address("/history", chosen), "Newest"),
      page.next_before && linkButton(address("/history", { ...chosen, before: page.next_before }), "Older"),
    ];
    const none = Object.keys(chosen).length ? "No run matches." : "No runs yet. Every measurement is kept here.";
    fill(results, table(page.items, LAYOUT, none), pages.some(Boolean) && row(pages));
    const formats = Object.entries({ csv: "CSV", json: "JSON", hdf5: "HDF5" });
    fill(
      exports,
      page.items.length > 0 && [
        hint("Export all that match"),
        formats.map(([format, name]) => download(name, "/exports/runs", { ...filters(chosen), format })),
      ],
    );
  }

  function apply() {
    clearTimeout(typing);
    if (signal.aborted) return;
    const chosen = { ...forms.valuesOf(form), ...(query.monitor_id && { monitor_id: query.monitor_id }) };
    remember(address("/history", chosen));
    attempt({}, error, () => load(chosen));
  }

  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(apply, TYPING_MS);
  };
  const form = h(
    "search.filters",
    { oninput },
    forms.textField("Search", "search", {
      type: "search",
      value: query.search,
      placeholder: "Sample, notes or chemical",
    }),
    forms.selectField("Outcome", "outcome", OUTCOMES, { value: query.outcome }),
    forms.selectField("Design", "design_id", [["", "Any"], ...designs], { value: query.design_id }),
    forms.textField("From", "from", { type: "date", value: query.from }),
    forms.textField("To", "to", { type: "date", value: query.to }),
  );
  await load(query);
  const about = query.monitor_id && row("Only the runs of one continuous measurement.", link("#/history", "Show all"));
  return [
    heading("History", { about, actions: exports }),
    historyKinds("#/history"),
    h("section.card.history", form, error, results),
  ];
}
