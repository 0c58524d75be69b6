// One design, or two side by side: what to expect of it, and its masks.

import { address, addressOf, again, go, goTo } from "../address.js";
import * as api from "../api.js";
import { h } from "../dom.js";
import * as figure from "../figures.js";
import * as forms from "../forms.js";
import { upkeep } from "../parts/catalogue.js";
import { designNotice, rebuild } from "../parts/readiness.js";
import { plot } from "../plot.js";
import {
  action,
  card,
  columns,
  download,
  figures,
  heading,
  hint,
  later,
  linkButton,
  linkTo,
  marks,
  notice,
  progress,
  reading,
  row,
  table,
} from "../ui.js";
import * as words from "../words.js";

const BACK = ["#/designs", "Designs"];
const measureWith = (design) =>
  design.fits && linkButton(address("/measure", { design: design.id }), "Measure with this design", "primary");
const goalInWords = (design) => `${words.questionOf(design)}: ${words.askedOf(design)}`;

async function typicalRun(design) {
  const typical = await api.get(`${api.pathOf(design.id)}/typical`);
  return figures([
    ["Typical time to an answer", words.typicalTime(typical)],
    ["Typical photons", words.number(typical.photons, 2)],
    ["Answered in time", `${Math.round(100 * typical.answered)}%`],
  ]);
}

function settingsInWords(design) {
  const own = design.run_settings;
  const kept = [
    own.expect && `expects ${own.expect}`,
    own.max_impurity && `impurity at most ${words.percent(own.max_impurity)}`,
    own.confidence && `${words.percent(own.confidence)} sure`,
    own.precision && words.precisionOf(design, own.precision),
    own.mode && `${own.mode} mode`,
    own.max_exposure_s && `a time limit of ${words.seconds(own.max_exposure_s)}`,
    own.closed_set && "other substances assumed absent",
  ];
  return kept.filter(Boolean).join(", ") || "the usual ones";
}

const PREDICTED = {
  identify: (design) => [
    ["Best match is right", words.chance(design.predicted_accuracy)],
    ["Sure after the fixed plan", words.chance(design.predicted_identified_rate)],
  ],
  quantify: (design) => [["Fractions to", `± ${words.share(design.predicted_fraction_sd)}`]],
  predict: (design) => [
    ["Value to", `± ${words.withUnit(design.predicted_value_sd, design.unit, 2)}`],
    ["At best", `± ${words.withUnit(design.best_value_sd, design.unit, 2)}`],
    ["The precision takes", design.needed_exposure_s && words.duration(design.needed_exposure_s)],
  ],
};

function shortfall({ property, goal, needed_exposure_s }) {
  if (property && goal.precision && !needed_exposure_s)
    return "No exposure reaches the goal: the calibration does not allow it. Ask for less, or improve the calibration.";
  return "The fixed plan falls short of the goal. Allow more time or more masks, or let measurements run until they are sure.";
}

function expectations(design, ...controls) {
  const predicted = PREDICTED[design.task](design);
  const spectrumError = ["Spectrum error (RMS)", words.share(Math.sqrt(design.predicted_spectrum_error))]; // the API gives its square
  const { reduced } = design;
  return card(
    ["What to expect", ...controls],
    later(() => typicalRun(design), "Simulating measurements…"),
    hint(`Simulated with its run settings: ${settingsInWords(design)}.`),
    figures([["Masks", design.n_masks], ["Fixed plan", words.seconds(design.exposure_s)], ...predicted, spectrumError]),
    hint(
      "Predicted by simulation, for the fixed plan, which shows each mask once. A measurement normally stops as soon as it is sure, and goes on if it is not.",
    ),
    design.needed_exposure_s > 0 &&
      !design.run_settings.closed_set &&
      hint("A measurement can take much longer than the precision alone, as it also rules out a foreign sample."),
    !design.target_met && notice("warn", shortfall(design)),
    reduced && hint(`With only ${reduced.masks.length} of these masks, it is ${words.chance(reduced.accuracy)} right.`),
  );
}

function overSpectra(design, model) {
  const spectra = figure.firstSpectra(model);
  const chart = plot("A mask over the library's spectra", null, 400);
  const show = () => chart.show(figure.maskOverSpectra(design.masks[chooser.value], design.shift_cm1, spectra));
  const chooser = forms.select([...words.maskNames(design).entries()], { onchange: show, "aria-label": "Mask" });
  const which = spectra.length < model.n_chemicals ? ` The first ${spectra.length} chemicals are shown.` : "";
  return card(
    ["What a mask lets through", reading(chooser)],
    show(),
    hint(`Light in the shaded bands is counted.${which}`),
  );
}

function mistakes(design, model) {
  const pairs = {
    "Most often confused": (pair) => `${pair.chemical} and ${pair.other}`,
    "#Rate": (pair) => words.chance(pair.error_rate),
  };
  return card(
    "Confusion matrix",
    model.n_chemicals <= 200 && [
      plot("Confusion matrix", figure.confusion(design.confusion, model.chemicals), 420),
      hint("Per cent of each chemical's samples."),
    ],
    design.confused_pairs.length > 0 && table(design.confused_pairs.slice(0, 3), pairs),
  );
}

function curve(design) {
  const load = async () =>
    plot(
      "Accuracy against exposure",
      figure.accuracy((await api.get(`${api.pathOf(design.id)}/curve`)).points, design.exposure_s),
      420,
    );
  return card("Accuracy against exposure", later(load, "Simulating measurements…"));
}

/** The same number of cards for any design, so that two line up. */
async function charts(design) {
  const [model, identifies] = [await api.record(design.model_id), design.task === "identify"];
  return [
    overSpectra(design, model),
    card(
      "All masks",
      plot("All masks", figure.masks(design), 400),
      hint("Each row is a mask, filled where its mirrors are on."),
    ),
    identifies && mistakes(design, model),
    identifies && curve(design),
  ];
}

function files(design) {
  const path = `/exports/designs/${design.id}`;
  const rebuilding = action("Rebuild for the instrument as it is now", async () => goTo(await rebuild(design)));
  return card(
    "Export and upkeep",
    row(
      download("Masks as CSV", `${path}/masks`, { format: "csv" }),
      download("Masks for MATLAB", `${path}/masks`, { format: "mat" }),
      download("Masks as images", `${path}/masks`, { format: "images" }),
      download("Model and design", path),
      rebuilding,
    ),
  );
}

export async function design({ id, signal }) {
  const shown = await api.record(id);
  const about = row(
    `${goalInWords(shown)}. Made ${words.when(shown.created_at)}`,
    linkTo(shown.library_id, "Library"),
    linkTo(shown.model_id, "Model report"),
  );
  const content = async (done) => [
    designNotice(done, (newer) => go(addressOf(newer))),
    expectations(done, measureWith(done)),
    columns("even", await charts(done)),
    files(done),
  ];
  return [
    heading(words.nameOf(shown), { back: BACK, about, record: shown }),
    progress(shown, signal, "Designing the masks", api.unfinished(shown) ? again : content),
    !api.unfinished(shown) && upkeep(shown, "#/designs", "this design"),
  ];
}

export async function comparison({ query }) {
  const side = async (id) => {
    const shown = await api.record(id);
    if (shown.status !== "done")
      throw new api.ApiError(`${words.nameOf(shown)} is not finished, so it cannot be compared.`, 409);
    const title = h("div", row(h("h2", linkTo(id, words.nameOf(shown))), marks(shown)), hint(goalInWords(shown)));
    return h("div.side", title, expectations(shown), await charts(shown));
  };
  return [
    heading("Two designs side by side", { back: BACK }),
    h("div.sides", await Promise.all([query.a, query.b].map(side))),
  ];
}
