// What a run has answered, in words and rows. Each question has one view.

import * as api from "../api.js";
import * as words from "../words.js";

export const MOST_BARS = 8;
const MOST_NAMED = 3;
const MOST_REFERENCES = 4;
const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);

/** The components, or the name, or the reason for neither. */
export function found(run) {
  if (run.chemical) return run.chemical;
  if (run.value !== null)
    return words.plusMinus(run.value, run.value_sd, run.unit) + (run.out_of_range ? ", out of range" : "");
  if (run.property && run.reason === "no_match") return "Unlike the calibration";
  if (run.reason) return words.REASONS[run.reason] ?? words.sentence(run.reason);
  const named = run.components
    .slice(0, MOST_NAMED)
    .map((part) => `${Math.round(part.fraction * 100)}%\u00a0${part.chemical}`);
  const more = run.components.length - named.length;
  return named.join(", ") + (more ? ` and ${more} more` : "") || "No component is sure";
}

/** The line above, and the large one. */
export function headline(run) {
  const { word } = words.stateOf(run);
  if (run.outcome)
    return [`Expected ${run.expect} · Found: ${found(run)}`, run.outcome === "undecided" ? word : word.toUpperCase()];
  if (run.chemical) {
    const given = run.closed_set ? ", if it is one library chemical" : "";
    const rest = run.impurity_at_most ? ` · others at most ${words.share(run.impurity_at_most)}` : "";
    return [`${word} · ${words.chance(run.confidence)} sure${given}${rest}`, run.chemical];
  }
  if (run.value !== null) return [`${word} · ${run.property}`, found(run)];
  if (run.verdict) return run.reason ? [found(run), word] : [word, found(run)];
  return api.unfinished(run) ? [word, "Measuring…"] : ["No result", word];
}

export function advice(run) {
  if (run.status === "cancelled") return "It was stopped before it had an answer. The counts so far are kept.";
  if (run.reason !== "unchecked") return words.plainly(run.error || run.advice);
  return `${run.best_match} is the best match, but these counts do not rule out a mixture, or a substance that is not in the library.`;
}

/** A spectrum or fractions from a model that does not fit the counts would only mislead. */
export const fits = (run) =>
  run.status === "done" && !["no_match", "no_light", "no_sample", "saturated", "sample_changed"].includes(run.reason);

function probabilities(run) {
  if (!(fits(run) || run.verdict === "unknown" || api.unfinished(run))) {
    return ["Probabilities", [], "These counts do not support a ranking."];
  }
  const entry = (name, value, apart) => ({ name, value, text: words.chance(value), apart });
  const others =
    run.verdict && !run.closed_set
      ? [entry("A mixture", run.mixture_probability, true), entry("Not in the library", run.stranger_probability, true)]
      : [];
  const likeliest = run.posterior.toSorted((a, b) => b.probability - a.probability).slice(0, MOST_BARS - 2);
  const rows = [...likeliest.map((one) => entry(one.chemical, one.probability)), ...others];
  if (run.verdict !== "identified") rows.sort((a, b) => b.value - a.value);
  return ["Probabilities", rows, api.unfinished(run) && "So far, among the library's chemicals."];
}

function fractions(run) {
  if (!fits(run)) return ["Fractions", [], "No fractions to show."];
  const sure = new Set(run.components.map((part) => part.chemical));
  const rows = run.abundances
    .toSorted((a, b) => b.fraction - a.fraction)
    .filter((part, place) => place < MOST_BARS || sure.has(part.chemical))
    .map(({ chemical, fraction, sd }) => ({
      name: chemical,
      value: fraction,
      sd,
      text: `${words.share(fraction)} ± ${words.share(sd)}`,
      apart: !sure.has(chemical),
    }));
  return ["Fractions", rows, "Error bars are one standard deviation. Chemicals in italics may be absent."];
}

function withinRange(run, { report, unit }) {
  const { low, high } = report.value_validation;
  if (run.value === null)
    return ["Value", [], api.unfinished(run) ? "It follows when the run ends." : "No value to show."];
  const [value, sd] = [(run.value - low) / (high - low), run.value_sd / (high - low)];
  return [
    "Value",
    [{ name: run.property, value, sd, text: words.plusMinus(run.value, run.value_sd, unit) }],
    `The bar spans the calibration, from ${words.number(low, 4)} to ${words.withUnit(high, unit, 4)}. ` +
      "The error is one standard deviation, and includes the calibration's own.",
  ];
}

/** `ranking` gives a title, rows of bars and a note. `overTime` is what the strip chart follows. */
const VIEWS = {
  identify: {
    title: "Probabilities",
    ranking: (run) => (run.verdict === "mixture" ? fractions : probabilities)(run),
    overTime: "verdicts",
    verifies: true,
  },
  quantify: { title: "Fractions", ranking: fractions, overTime: "fractions" },
  predict: { title: "Value", ranking: withinRange, overTime: "values" },
};
export const viewOf = (model) => VIEWS[model.task];

/** The library's spectra of what was found, scaled to the run's. */
export function references(run, model) {
  const spectrumOf = (chemical) => model.spectra.find((one) => one.chemical === chemical).spectrum_hz;
  const scaled = (chemical, scale) => ({
    name: `Library: ${chemical}`,
    y: spectrumOf(chemical).map((value) => value * scale),
  });
  if (run.components.length > 1) {
    const amountOf = (chemical) => run.abundances.find((part) => part.chemical === chemical).amount;
    return run.components.slice(0, MOST_REFERENCES).map(({ chemical }) => scaled(chemical, amountOf(chemical)));
  }
  const closest = run.best_match || model.spectra[0].chemical;
  const best = spectrumOf(closest);
  return [scaled(closest, dot(best, run.spectrum_hz) / dot(best, best))];
}
