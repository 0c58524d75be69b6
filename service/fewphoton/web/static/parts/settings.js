// The settings of a run, which start as its design's.

import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { action } from "../ui.js";
import * as words from "../words.js";
import { viewOf } from "./answers.js";

const MODES = [
  ["adaptive", "Adaptive: fewest photons"],
  ["sequential", "Repeat the masks until sure"],
  ["fixed", "Show the masks once"],
];
const CONFIDENCES = [0.95, 0.99, 0.999];
// A field that is emptied must be sent, or the design's own setting would come back.
const CLEARED = { expect: "", max_impurity: null, max_exposure_s: null };

export const chemicalChoices = (model, none) => [["", none], ...model.chemicals.map((name) => [name, name])];

export const impurityField = (value) =>
  forms.numberField("Impurity allowed", "max_impurity", {
    unit: "%",
    scale: 0.01,
    value,
    help: "Left empty, it passes when it is identified. A tight limit takes longer.",
  });

/** Identifying, or verifying against one chemical. A limit on impurity is offered only for that. */
function expectation(model, { expect, max_impurity }) {
  const limit = impurityField(max_impurity);
  limit.hidden = !expect && !max_impurity;
  const oninput = (event) => (limit.hidden = !event.target.value);
  const choices = chemicalChoices(model, "Anything: identify it");
  return [forms.selectField("It should be", "expect", choices, { oninput, value: expect }), limit];
}

/** Gives `question` and `options` to show, and `values()` for a request. A running `monitor` shows its own. */
export function runSettings(design, model, monitor) {
  const own = (monitor ?? design).run_settings;
  const confidence = own.confidence ?? Math.max(design.goal.target_accuracy, CONFIDENCES[0]);
  const sureness = [...new Set([...CONFIDENCES, confidence])].sort().map((value) => [value, words.percent(value)]);
  const kept = h("span.hint", { role: "status" });
  const values = () => ({ ...CLEARED, ...forms.valuesOf(question), ...forms.valuesOf(options) });

  async function keepInDesign() {
    if (!options.closest("form").reportValidity()) return;
    await api.patch(design.id, { run_settings: { precision: !model.property ? own.precision : null, ...values() } });
    fill(kept, "Kept. Everyone who uses this design now starts from these.");
  }

  const [certainly, risk] = model.property
    ? ["The sample is certainly like the calibration's", "Any other gets a wrong value."]
    : ["The sample is certainly one library chemical", "Faster, but a mixture or any other substance gets a wrong name."];
  const question = h("div.fields", viewOf(model).verifies && expectation(model, own));
  const options = forms.advanced(
    "Options",
    forms.selectField("Mode", "mode", MODES, { value: own.mode }),
    forms.pair(
      forms.selectField("How sure", "confidence", sureness, { value: confidence }),
      forms.numberField("Time limit", "max_exposure_s", { unit: "s", placeholder: "10", value: own.max_exposure_s }),
    ),
    model.property &&
      forms.numberField("Precision", "precision", {
        unit: model.unit,
        placeholder: "The design's",
        value: own.precision,
      }),
    forms.checkField(certainly, "closed_set", { checked: own.closed_set, help: risk }),
    action("Keep as this design's settings", keepInDesign),
    kept,
  );
  options.open = Boolean(own.closed_set);
  // What was typed over the design's settings holds only as long as those do.
  const key = `${design.id} ${JSON.stringify(own)}`;
  forms.keep(question, `question ${key}`);
  forms.keep(options, `options ${key}`, ["closed_set"]);
  return { question, options, values };
}

/** Continuous measuring and its limits, or those of a running `monitor`. `values()` is null unless it is chosen. */
export function continuity(model, monitor) {
  const inUnit = model.property ? { unit: model.unit, inputmode: "text" } : { unit: "%", scale: 0.01 };
  const bound = (label, name, value) => forms.numberField(label, name, { ...inUnit, value });
  const [key, subjects] = model.property
    ? [`limits ${words.titleOf(model)}`, [["", model.property]]]
    : ["limits", chemicalChoices(model).slice(1)];
  // Limits last as long as the tick does, or measuring would start again without its alarm.
  const keepLimits = () => sessionStorage.setItem(key, JSON.stringify(forms.rowsOf(rows)));
  const rows = h("div.fields", { oninput: keepLimits });
  function addRow({ chemical, at_least, at_most } = {}) {
    const limit = forms.removable(
      "this limit",
      keepLimits,
      forms.selectField("Limit on", "chemical", subjects, { value: chemical }),
      forms.pair(bound("At least", "at_least", at_least), bound("At most", "at_most", at_most)),
    );
    rows.append(limit);
  }
  const earlier = monitor?.limits ?? JSON.parse(sessionStorage.getItem(key)) ?? [];
  earlier.filter(({ chemical = "" }) => subjects.some(([name]) => name === chemical)).forEach(addRow);
  const limits = h(
    "div.fields",
    { hidden: !monitor },
    rows,
    action("Add an alarm limit", () => addRow()),
  );
  const oninput = ({ target }) => (limits.hidden = !target.checked);
  const pace = h(
    "div.continuous",
    forms.checkField("Continuous", "continuous", { oninput, checked: Boolean(monitor) }),
    forms.numberField("Every", "interval_s", { unit: "s", value: monitor?.interval_s ?? 1 }),
  );
  if (!monitor) forms.keep(pace, "continuous");
  function values() {
    const { continuous, interval_s } = forms.valuesOf(pace);
    return continuous ? { interval_s, limits: forms.rowsOf(rows) } : null;
  }
  return { element: [pace, limits], values };
}

/** The request that measures a run's sample again, under its own name and notes. */
export function likeRun(run) {
  const same = [
    "design_id",
    "sample",
    "notes",
    "metadata",
    "mode",
    "expect",
    "max_impurity",
    "max_exposure_s",
    "closed_set",
    "precision",
  ];
  const where = run.position ? ["position"] : ["x_um", "y_um"];
  return {
    ...Object.fromEntries([...same, ...where].map((name) => [name, run[name]])),
    confidence: run.target_confidence,
  };
}
