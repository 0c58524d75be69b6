// Numbers and records in an operator's words.

export const NONE = "–";
export const number = (value, digits = 3) => value.toLocaleString("en", { maximumSignificantDigits: digits });
export const count = (value) => Math.round(value).toLocaleString("en");
export const some = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replaceAll("_", " ");
export const rate = (hz) => `${hz < 100 ? number(hz) : count(hz)} counts/s`;
export const range = (low, high) => `${Math.round(low)} to ${Math.round(high)} cm⁻¹`;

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

/** A probability is never rounded to certainty. */
export const chance = (p) => (p == null ? NONE : p > 0.999 ? ">99.9%" : p < 0.001 ? "<0.1%" : share(p));

/** Local time, year first. */
export const when = (time) => new Date(time).toLocaleString("sv");

export const GOALS = {
  identify: "Identify",
  spectrum: "Identify and see the spectrum",
  quantify: "Quantify a mixture",
};
export const goalOf = (design) => (design.task === "identify" && design.goal.beta < 0 ? "spectrum" : design.task);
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

export const REASONS = {
  no_light: "No light",
  no_sample: "No sample",
  too_few_photons: "Too few photons",
  look_alike: "Two chemicals look alike",
  unchecked: "Other substances not ruled out",
  too_few_masks: "Too few masks",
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
  quantified: ["bars", "Quantified"],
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
