// A run's answer, live or stored: the verdict, the probabilities or fractions, and the spectrum.

import { address } from "../address.js";
import * as api from "../api.js";
import { fill, h, icon, refresh } from "../dom.js";
import * as figure from "../figures.js";
import { plot } from "../plot.js";
import { card, columns, figures, hint, linkButton, marks } from "../ui.js";
import * as words from "../words.js";
import { advice, fits, headline, MOST_BARS, references, viewOf } from "./answers.js";

const LONGER = 5;
const MASK_RATES = "Light through each mask";

function nextSteps(run, measureAgain) {
  const again = (text, changes) =>
    measureAgain &&
    !run.monitor_id &&
    !run.external &&
    h("button.primary", { type: "button", onclick: () => measureAgain(run, changes) }, text);
  const instrument = linkButton("#/instrument", "Check the instrument");
  const longer_s = Math.min(run.max_exposure_s * LONGER, 3600);
  if (run.status === "failed") return [again("Measure again"), instrument];
  const longer = () =>
    longer_s > run.max_exposure_s &&
    again(`Measure for up to ${words.seconds(longer_s)}`, { mode: "adaptive", max_exposure_s: longer_s });
  switch (run.reason) {
    case "":
      return [run.outcome === "undecided" && run.exposure_s > 0.9 * run.max_exposure_s && longer()];
    case "no_match":
      if (run.property) return [again("Measure again"), instrument];
      return [
        linkButton(
          address("/scans/new", { library: run.library_id, chemical: run.sample }),
          "Record it for the library",
          "primary",
        ),
        instrument,
      ];
    case "too_few_photons":
    case "unchecked":
      return [longer(), instrument];
    case "too_few_masks":
      return [linkButton("#/designs", "Design with more masks", "primary")];
    case "library_scatter":
    case "model_floor":
      return [linkButton(address(api.pathOf(run.model_id)), "See the model", "primary")];
    case "look_alike":
      return [linkButton(address(api.pathOf(run.model_id)), "See the look-alikes", "primary")];
    default:
      return [again("Measure again"), instrument];
  }
}

/** Rows of `{ name, value, text, sd }`. They are reused, so that a bar slides to its new length. */
function bars() {
  const list = h("ol.bars");
  const along = (value) => `${100 * Math.min(Math.max(value, 0), 1)}%`;
  const show = (rows) => {
    while (list.children.length > rows.length) list.lastChild.remove();
    rows.forEach(({ name, value, text, sd, apart }, place) => {
      const item = list.children[place] ?? list.appendChild(h("li", h("span"), h("b"), h("div.track", h("i"), h("u"))));
      const [
        label,
        amount,
        {
          children: [bar, whisker],
        },
      ] = item.children;
      item.classList.toggle("apart", Boolean(apart));
      fill(label, name);
      fill(amount, text);
      bar.style.width = along(value);
      whisker.hidden = sd === undefined;
      Object.assign(whisker.style, { left: along(value - (sd ?? 0)), right: along(1 - value - (sd ?? 0)) });
    });
  };
  return { list, show };
}

/** `measureAgain(run, changes)` is given on a screen that can start a run. */
export function resultView(measureAgain) {
  const [sign, text, spent] = [h("div.sign"), h("div.answer", { role: "status" }), h("div.spent")];
  const [steps, bar] = [h("div.row.steps"), h("progress", { "aria-label": "Progress of the run" })];
  const verdict = h("section.verdict", { "aria-label": "Verdict" }, sign, h("div.says", text, steps), spent, bar);
  const [chart, chartTitle, chartNote] = [plot("Spectrum"), h("span"), hint()];
  const [ranking, rankingTitle, rankingNote] = [bars(), h("span"), hint()];
  const details = columns("result", card(chartTitle, chart, chartNote), card(rankingTitle, ranking.list, rankingNote));
  let [stepsFor, readyFor, blocked] = [null, null, false];

  function say(state, signName, above, title, below, extra) {
    readyFor = null;
    verdict.className = `verdict ${state} ${title.length > 18 ? "long" : ""}`;
    refresh(sign, icon(signName));
    refresh(text, h("div.row.above", above, extra), h("strong", title), h("p", below));
  }

  function showChart(title, drawn, note) {
    fill(chartTitle, (chart.ariaLabel = title));
    chart.show(drawn);
    fill(chartNote, note);
  }

  function showRanking(title, rows, note) {
    fill(rankingTitle, title);
    ranking.show(rows);
    fill(rankingNote, note);
  }

  function clear(state, above, title, below, model) {
    say(state, "peak", above, title, below, marks(model));
    [steps, spent].forEach((part) => fill(part));
    [bar.hidden, stepsFor] = [true, null];
    const rows = model.chemicals.slice(0, MOST_BARS).map((name) => ({ name, value: 0, text: words.NONE }));
    showRanking(viewOf(model).title, rows, "");
  }

  /** No run yet: what the design can tell apart. */
  function ready(model) {
    const [title, step] = blocked
      ? ["Not ready", "The notice above says what to do first."]
      : ["Ready", "Put the sample in place, and press Measure."];
    clear("ready", "No measurement yet", title, step, model);
    readyFor = model;
    const spectra = figure.firstSpectra(model);
    showChart(
      "The library's spectra",
      figure.stacked(spectra),
      model.property
        ? `The calibration for ${model.property}.`
        : `${spectra.length} of ${words.some(model.n_chemicals, "chemical")}, each at full height.`,
    );
  }

  function block(now) {
    const changed = now !== blocked;
    blocked = now;
    if (changed && readyFor) ready(readyFor);
  }

  /** The last sample's answer must not stand for the next one's, even for a moment. */
  function starting(model) {
    clear("running", "Starting", "Measuring…", "", model);
    showChart(MASK_RATES, figure.maskRates([]), "");
  }

  /** An `earlier` result says so, lest it be taken for that of the sample in hand. */
  function show(run, model, earlier) {
    const { state, sign: signName } = words.stateOf(run);
    const when = earlier && h("span.sample", `Last result, ${words.when(run.created_at)}`);
    say(state, signName, ...headline(run), advice(run), [run.sample && h("span.sample", run.sample), when, marks(run)]);
    if (stepsFor !== run.id + state) fill(steps, nextSteps(run, measureAgain));
    stepsFor = run.id + state;
    fill(
      spent,
      figures([
        ["Photons", words.count(run.photons)],
        ["Exposure", words.seconds(run.exposure_s)],
      ]),
    );
    [bar.hidden, bar.value] = [!api.unfinished(run), run.progress];

    if (fits(run)) {
      const note =
        "Rebuilt from the counts and the library, whose spectra are scaled to it. It cannot show a band that the library lacks.";
      showChart("Spectrum", figure.spectrum(run, "Reconstructed", references(run, model)), note);
    } else {
      const note = api.unfinished(run)
        ? "The spectrum follows when the run ends."
        : "No spectrum can be rebuilt from these counts.";
      showChart(MASK_RATES, figure.maskRates(run.exposures), note);
    }
    showRanking(...viewOf(model).ranking(run, model));
  }

  return { verdict, details, ready, block, starting, show };
}
