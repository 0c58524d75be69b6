// A run's full record, which is also its printed report.

import * as api from "../api.js";
import { fill, h } from "../dom.js";
import { amendments, backTo, instrumentFacts, labelFacts } from "../parts/records.js";
import { resultView } from "../parts/result.js";
import { card, columns, download, facts, heading, linkTo, printButton, row, stack, table } from "../ui.js";
import * as words from "../words.js";

const MOST_EXPOSURES = 500;

function recordOf(run, design, library) {
  const { detector } = run;
  const measurement = facts([
    ...labelFacts(run),
    ["Batch", run.batch_id && linkTo(run.batch_id, `Sample ${run.batch_index + 1} of its batch`)],
    ["Continuous", run.monitor_id && linkTo(run.monitor_id, "The whole session")],
    ["Alarm", run.alarm],
    ["Mode", words.sentence(run.mode)],
    [
      "Asked for",
      run.precision
        ? words.capital(words.precisionOf(run, run.precision))
        : `${words.percent(run.target_confidence)} sure`,
    ],
    ["Position", run.x_um != null && `${run.position && `${run.position}: `}${words.position(run.x_um, run.y_um)}`],
    ["Expected", run.expect],
    ["Impurity allowed", run.max_impurity && words.share(run.max_impurity)],
    ["Other library chemicals", run.impurity_at_most > 0 && `At most ${words.share(run.impurity_at_most)}`],
    ["Time limit", words.seconds(run.max_exposure_s)],
    ["Other substances", run.closed_set ? "Assumed absent" : "Checked for"],
    ["Time with switching", !run.external && words.seconds(run.clock_s)],
    ["Counts taken from", run.source_run_id && linkTo(run.source_run_id)],
    ["Run", run.id],
  ]);
  const origin = facts([
    ["Library", linkTo(library.id, words.nameOf(library))],
    ["Model", linkTo(run.model_id)],
    [
      "Design",
      [
        linkTo(design.id, words.nameOf(design)),
        design.name && ` (${design.id})`,
        design.outdated.length > 0 && ", now out of date",
      ],
    ],
    ...instrumentFacts(run),
    ["Dark rate", words.rate(detector.dark_rate_hz)],
    ["Leakage", `${words.number(detector.leakage * 100)}%`],
    ["Dead time", `${words.number(detector.dead_time_s * 1e9)} ns`],
    ["Software", `fewphoton ${run.software_version}`],
  ]);
  const layout = {
    "#Step": (_, place) => place + 1,
    "#Mask": (one) => one.mask + 1,
    "#Dwell": (one) => words.seconds(one.dwell_s),
    "#Counts": (one) => words.count(one.counts),
  };
  const rest =
    run.exposures.length > MOST_EXPOSURES ? ` (the first ${MOST_EXPOSURES} here; the JSON export has all)` : "";
  const counts = h(
    "details.card.counts",
    h("summary", `Raw counts: ${words.some(run.exposures.length, "exposure")}${rest}`),
    table(run.exposures.slice(0, MOST_EXPOSURES), layout),
  );
  return [
    columns("even", card("Measurement", measurement), card("Made with", origin)),
    !api.unfinished(run) && amendments(run),
    counts,
  ];
}

export async function run({ id, signal }) {
  const shown = await api.record(id);
  const [model, design, library] = await Promise.all(
    [shown.model_id, shown.design_id, shown.library_id].map(api.record),
  );
  const [view, record, exports] = [resultView(), stack(), row()];
  api
    .follow(shown, signal, (now) => view.show(now, model))
    .then((ended) => {
      fill(record, recordOf(ended, design, library));
      fill(
        exports,
        download("CSV", "/exports/runs", { id, format: "csv" }),
        download("JSON", "/exports/runs", { id, format: "json" }),
        ["identified", "mixture", "quantified", "predicted"].includes(ended.verdict) &&
          download("Spectrum (JCAMP-DX)", `/exports/runs/${id}/spectrum`),
        printButton(),
      );
    });
  const title = `Measurement report${shown.sample && `: ${shown.sample}`}`;
  return [
    heading(title, {
      back: backTo("/history"),
      about: words.when(shown.created_at),
      record: shown,
      actions: exports,
    }),
    view.verdict,
    view.details,
    record,
  ];
}
