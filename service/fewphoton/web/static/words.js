// Numbers and records in an operator's words.

export const NONE = "–";
export const number = (value, digits = 3) => value.toLocaleString("en", { maximumSignificantDigits: digits });
export const count = (value) => Math.round(value).toLocaleString("en");
export const some = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text.replaceAll("_", " "));
export const rate = (hz) => `${hz < 100 ? number(hz) : count(hz)} counts/s`;
export const range = (low, high) => `${Math.round(low)} to ${Math.round(high)} cm⁻¹`;

export const grid = ({ rows, columns }) => `${some(rows, "row")} × ${some(columns, "column")}`;
export const position = (x_um, y_um) => `x ${number(x_um, 5)} µm, y ${number(y_um, 5)} µm`;

/** As a person would say a wait. */
export const duration = (s) =>
  s < 120 ? seconds(s) : s < 7200 ? `${number(s / 60, 2)} min` : `${number(s / 3600, 2)} h`;

export function seconds(s) {
  if (s >= 0.9995 || s === 0) return `${number(s)} s`;
  return s >= 0.9995e-3 ? `${number(s * 1e3)} ms` : `${number(s * 1e6)} µs`;
}

export function age(s) {
  if (s < 60) return "just now";
  const [size, unit] = s < 3600 ? [60, "minute"] : s < 172800 ? [3600, "hour"] : [86400, "day"];
  return `${some(Math.floor(s / size), unit)} ago`;
}

export const share = (value) => (value == null ? NONE : `${(value * 100).toFixed(1)}%`);

export const percent = (value) => `${number(value * 100, 6)}%`;

export const inUnit = (text, unit) => `${text}${unit && `\u00a0${unit}`}`;
export const withUnit = (value, unit, digits = 3) => inUnit(number(value, digits), unit);
export const titleOf = ({ property, unit }) => property + (unit && ` (${unit})`);

/** To the second digit of its standard deviation. */
export function plusMinus(value, sd, unit) {
  const digits = Math.min(Math.max(1 - Math.floor(Math.log10(sd)), 0), 100);
  return inUnit(`${(Number(value.toFixed(digits)) || 0).toFixed(digits)} ± ${sd.toFixed(digits)}`, unit);
}

/** Of a design's goal, or a run's. */
export const precisionOf = ({ property, unit }, precision) =>
  property ? `a value to ± ${withUnit(precision, unit, 6)}` : `fractions to ± ${percent(precision)}`;

/** A probability is never rounded to certainty. */
export const chance = (p) => (p == null ? NONE : p > 0.999 ? ">99.9%" : p < 0.001 ? "<0.1%" : share(p));

/** Local time, year first. */
export const when = (time) => new Date(time).toLocaleString("sv");
/** Empty on a service that asks for no tokens, where all users are one. */
export const who = ({ started_by }) => (started_by === "local" ? "" : started_by);
export const whenAndWho = (record) => when(record.created_at) + (who(record) && ` by ${who(record)}`);

export const GOALS = {
  identify: "Identify",
  spectrum: "Identify and see the spectrum",
  quantify: "Quantify a mixture",
  predict: "Predict a value",
};
export const goalOf = (design) => (design.task === "identify" && design.goal.beta < 0 ? "spectrum" : design.task);
export const questionOf = (design) =>
  (design.property ? `Predict ${design.property}` : GOALS[goalOf(design)]) +
  (design.n_chemicals ? `, ${some(design.n_chemicals, "chemical")}` : "");
export function askedOf(design) {
  const { task, goal, own_masks } = design;
  if (own_masks) return "Your own masks";
  return [
    task === "identify"
      ? `${percent(goal.target_accuracy)} right`
      : goal.precision
        ? precisionOf(design, goal.precision)
        : "the usual precision",
    goal.exposure_s && `at most ${seconds(goal.exposure_s)}`,
    goal.n_masks && `at most ${some(goal.n_masks, "mask")}`,
    goal.method !== "itm" && `method ${goal.method}`,
  ]
    .filter(Boolean)
    .join(", ");
}
export const typicalTime = (typical) =>
  !typical?.clock_s ? NONE : (typical.answered < 0.5 ? "over " : "") + seconds(Number(typical.clock_s.toPrecision(2)));
export const nameOf = (record) =>
  (record.name || record.id) + (record.version > 1 ? ` (version ${record.version})` : "");

/** [id, name] pairs to choose from. Records of one name are told apart by their time. */
export function named(records) {
  const names = records.map(nameOf);
  const shared = (name) => names.indexOf(name) !== names.lastIndexOf(name);
  return records.map((record, place) => [
    record.id,
    names[place] + (shared(names[place]) ? `, ${when(record.created_at)}` : ""),
  ]);
}

// The service's advice is also for programs, and so uses the API's names.
const API_NAMES = {
  "set closed_set if the sample must be one library chemical":
    "say under Options that the sample is certainly one library chemical",
  "take fluorescence or drift out of allow_for": "learn a model that does not allow for fluorescence or drift",
  "expect and max_impurity": "an expected chemical and a limit on impurity",
  "`fewphoton import-design`, or POST /imports": "“Import a design file” under Designs",
  max_exposure_s: "the time limit",
  max_clock_s: "the time limit",
  exposure_s: "the exposure",
  laser_nm: "the laser's wavelength",
  x_unit: "the axis's unit",
  "with is_raman": "below",
  "with labels_as": "under Values",
  map_columns: "the number of spectra in a row",
};
export const plainly = (text) =>
  Object.entries(API_NAMES).reduce((plain, [name, inWords]) => plain.replaceAll(name, inWords), text);

export const maskNames = (design) => design.dwell_s.map((dwell_s, index) => `Mask ${index + 1}, ${seconds(dwell_s)}`);

export const CHECKS = { due: "Due", passed: "Passed", failed: "Failed", overridden: "Failed, and overridden" };
export const decided = ({ by, at, reason }) => `${by}, ${when(at)}: ${reason}`;

export const REASONS = {
  no_light: "No light",
  no_sample: "No sample",
  too_few_photons: "Too few photons",
  look_alike: "Two chemicals look alike",
  unchecked: "Other substances not ruled out",
  too_few_masks: "Too few masks",
  other_bands: "Hidden by other bands",
  library_scatter: "Limited by the library's scatter",
  model_floor: "At the model's limit",
  no_match: "Not in the library",
  saturated: "Detector saturated",
  sample_changed: "The sample changed",
};

const STATES = {
  identified: ["check", "Identified"],
  mixture: ["bars", "Mixture"],
  pass: ["check", "Pass"],
  fail: ["cross", "Fail"],
  undecided: ["dash", "Undecided"],
  pending: ["dash", "To do"],
  measured: ["check", "Measured"],
  quantified: ["bars", "Quantified"],
  predicted: ["bars", "Predicted"],
  unknown: ["question", "Unknown"],
  inconclusive: ["dash", "Inconclusive"],
  done: ["check", "Done"],
  failed: ["alert", "Failed"],
  cancelled: ["stop", "Stopped"],
  queued: ["peak", "Queued"],
  running: ["peak", "Running"],
  waiting: ["peak", "Waiting for counts"],
};

/** How work stands or ended: each state has its own sign and word, as well as its colour. */
export function stateOf(work) {
  const state = (work.verdict && work.outcome) || work.verdict || work.status;
  const [sign, word] = STATES[state] ?? ["dash", sentence(state)];
  return { state, sign, word };
}
