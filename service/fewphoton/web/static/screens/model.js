// A model, and its report on the library.

import { address, addressOf } from "../address.js";
import * as api from "../api.js";
import { predictedAgainstKnown } from "../figures.js";
import { upkeep } from "../parts/catalogue.js";
import { plot } from "../plot.js";
import {
  card,
  columns,
  facts,
  figures,
  heading,
  hint,
  link,
  linkButton,
  notice,
  progress,
  row,
  stack,
  table,
} from "../ui.js";
import * as words from "../words.js";

function crossValidation(check) {
  if (!check)
    return hint("It needs two or more spectra of a chemical. Add repeats to learn how much your samples vary.");
  return [
    figures([
      ["Named rightly", words.share(check.accuracy)],
      ["Sure but wrong", words.share(check.confidently_wrong)],
      ["Mean confidence", words.chance(check.mean_confidence)],
    ]),
    hint(
      `${words.some(check.spectra, "spectrum", "spectra")}, left out of the learning and then named from ${words.count(check.photons)} simulated photons.`,
    ),
  ];
}

function valueValidation(model) {
  const { samples, error, spread, low, high, components } = model.report.value_validation;
  return [
    figures([
      ["Cross-validated error", `± ${words.withUnit(error, model.unit, 2)}`],
      ["Spread of the samples", `± ${words.withUnit(spread, model.unit, 2)}`],
      ["Range", `${words.number(low, 4)} to ${words.withUnit(high, model.unit, 4)}`],
    ]),
    plot("Predicted against known", predictedAgainstKnown(model), 380),
    hint(
      `Each of the ${words.some(samples, "sample")} was left out of the learning with its replicates, and predicted from its whole spectrum. ` +
        `That chose ${words.some(components, "component")} of variation beside ${model.property} itself.`,
    ),
  ];
}

const LEAST_SET_ASIDE = 0.01;

function usedRange({ report, range_cm1 }, toChemical) {
  const limits = report.limited_by.map(({ index, chemical, range_cm1: own }) =>
    hint(toChemical(chemical, `No. ${index + 1}, ${chemical}`), ` runs from ${words.range(...own)}.`),
  );
  return [
    figures([["Used", words.range(...report.used_range_cm1)]]),
    limits.length
      ? [hint(`The instrument covers ${words.range(...range_cm1)}. The library sets the limit:`), limits]
      : hint("That is all that the instrument covers."),
  ];
}

function setAside({ report, allow_for }, toChemical) {
  const layout = {
    Chemical: (one) => toChemical(one.chemical),
    "#Offset and fluorescence": (one) => words.share(one.smooth),
    "#Laser's wing": (one) => words.share(one.wing),
  };
  const total = (one) => one.smooth + one.wing;
  const listed = report.set_aside.filter((one) => total(one) >= LEAST_SET_ASIDE).sort((a, b) => total(b) - total(a));
  const none = allow_for.includes("fluorescence") ? "Nothing was set aside." : "The spectra are taken as they are.";
  return [
    listed.length > 0 &&
      hint("These shares of each spectrum's light are not bands, and count neither for nor against it."),
    table(listed, layout, none),
  ];
}

function calibrating({ library_id, report: { calibration_saving: saving } }) {
  if (!saving) return null;
  const [now, then] = [saving.photons, saving.calibrated_photons].map((photons) => words.number(photons, 2));
  return card(
    "Another spectrometer",
    figures([
      [
        "Calibrating would save about",
        `${words.number(100 * (1 - saving.calibrated_photons / saving.photons), 2)}% of the photons`,
      ],
    ]),
    hint(
      `The model allows for the library's own throughput, line width and axis. If they differ from this instrument's, ` +
        `checking a typical sample is predicted to take ${now} photons, and ${then} once the response is calibrated.`,
    ),
    row(linkButton(address("/calibrations/new", { kind: "response", library: library_id }), "Calibrate the response")),
  );
}

function report(model) {
  const { cross_validation, look_alikes, suspects, value_validation: ofValue } = model.report;
  const toChemical = (chemical, text = chemical) => link(addressOf(model.library_id, { chemical }), text);
  const pairs = {
    Chemical: (pair) => toChemical(pair.chemical),
    "Looks like": (pair) => toChemical(pair.other),
    "#Photons to tell apart": (pair) =>
      pair.duplicate ? "Seem the same" : pair.photons === null ? "No number will do" : words.number(pair.photons, 2),
  };
  const doubts = {
    Spectrum: (suspect) => toChemical(suspect.chemical, `No. ${suspect.index + 1}, ${suspect.chemical}`),
    Seems: (suspect) => suspect.problem,
    Why: (suspect) => suspect.detail,
  };
  const worries = suspects.length + look_alikes.filter((pair) => pair.duplicate || pair.photons === null).length;
  const summary = ofValue?.weak
    ? notice("warn", `The spectra say little of ${model.property}. Check the values, and any outliers.`)
    : worries
      ? notice("warn", `The model is ready, with ${words.some(worries, "point")} to check below.`)
      : notice("good", "The model is ready, and found nothing wrong with the library.");
  const settings = facts([
    ["Made to", `${model.task} ${model.property}`],
    !ofValue && ["Chemicals", model.n_chemicals],
    ["Blanks", model.blanks.join(", ")],
    ["Channels", `${model.channels}, ${words.range(...model.range_cm1)}`],
    [
      "Light from a typical sample",
      model.photon_rate_hz ? `${words.count(model.photon_rate_hz)} photons/s` : "As recorded",
    ],
    ["Allows for", model.allow_for.join(", ") || "Nothing"],
  ]);
  return [
    summary,
    columns(
      "aside",
      stack(
        card("Test on unseen spectra", ofValue ? valueValidation(model) : crossValidation(cross_validation)),
        card("Suspect spectra", table(suspects, doubts, "No spectrum looks wrong.")),
        model.report.used_range_cm1 && [
          card("Range", usedRange(model, toChemical)),
          !ofValue && card("Background set aside", setAside(model, toChemical)),
        ],
        !ofValue &&
          card(
            "Look-alikes",
            look_alikes.length > 0 && hint("The more photons a pair needs, the longer it takes to measure."),
            table(look_alikes, pairs, "No two chemicals look alike."),
          ),
      ),
      stack(
        card(
          "Next step",
          hint("Masks choose the bands that the instrument looks at."),
          row(linkButton(address("/designs/new", { model: model.id }), "Design masks", "primary")),
        ),
        calibrating(model),
        card("Settings", settings),
      ),
    ),
  ];
}

export async function model({ id, signal }) {
  const shown = await api.record(id);
  const about = `${words.nameOf(shown)}, learned ${words.when(shown.created_at)}`;
  return [
    heading("Model report", { back: [addressOf(shown.library_id), "Library"], about, record: shown }),
    progress(shown, signal, "Learning the model", report),
    upkeep(shown, addressOf(shown.library_id), "this model"),
  ];
}
