// What a simulated instrument looks at, and its noise and faults.

import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { attempt, errorPlace, hint, row } from "../ui.js";
import * as words from "../words.js";

export const STANDARDS = ["cyclohexane", "polystyrene"];
const USUAL_RATE_HZ = 1e5;
const MIXTURE_PARTS = 3;
const STRANGER_BANDS = [0.11, 0.31, 0.48, 0.58, 0.74]; // as shares of the range

/** Null where the instrument is emulated devices, which have no such settings. */
export const simulatorSettings = () =>
  api.get("/instrument/simulator").catch((error) => (error.status === 409 ? null : Promise.reject(error)));

const configure = (settings) => api.endAlignment().then(() => api.put("/instrument/simulator", settings));

function stranger(channels, rate_hz) {
  const shape = (channel) =>
    STRANGER_BANDS.reduce((sum, at) => sum + 1 / (1 + ((channel / channels - at) / 0.006) ** 2), 0);
  const spectrum = Array.from({ length: channels }, (_, channel) => shape(channel));
  const total = spectrum.reduce((a, b) => a + b);
  return spectrum.map((value) => (value * rate_hz) / total);
}

function mixtureFields(chemicals, inPlace) {
  const names = [["", "None"], ...chemicals.map((name) => [name, name])];
  const parts = inPlace ?? chemicals.slice(0, 2).map((chemical) => ({ chemical, fraction: 0.5 }));
  const part = (_, n) =>
    forms.repeated(
      forms.selectField(`Part ${n + 1}`, "chemical", names, { value: parts[n]?.chemical }),
      forms.numberField(`Fraction ${n + 1}`, "fraction", { unit: "%", scale: 0.01, value: parts[n]?.fraction }),
    );
  return h("div.fields", { hidden: !inPlace }, Array.from({ length: Math.max(MIXTURE_PARTS, parts.length) }, part));
}

/** The choice that stands for the sample in place. "" if none of those on offer does. */
function choiceOf({ parts, standard, photon_rate_hz }, chemicals) {
  if (!photon_rate_hz) return "dark";
  if (standard) return `standard:${standard}`;
  if (!parts.length || parts.some(({ chemical }) => !chemicals.includes(chemical))) return "";
  return parts.length > 1 || parts[0].fraction !== 1 ? "mixture" : `chemical:${parts[0].chemical}`;
}

/** `source` has the `library_id`, `chemicals` and `photon_rate_hz` to offer. `placed()` waits for the last choice. */
export async function samplePicker({ library_id, chemicals = [], photon_rate_hz, property } = {}) {
  if (property) ({ chemicals } = await api.record(library_id));
  const [sample, settings] = await Promise.all([api.get("/instrument/sample"), simulatorSettings()]);
  const [now, error, inPlace] = [h("span", { role: "status" }), errorPlace(), choiceOf(sample, chemicals)];
  const mixture = mixtureFields(chemicals, inPlace === "mixture" ? sample.parts : null);
  let pending = Promise.resolve();

  async function requestFor(choice, parts) {
    const [kind, name] = choice.split(/:(.*)/s);
    if (kind === "standard") return { standard: name };
    if (kind === "chemical") return { library_id, photon_rate_hz, chemical: name };
    if (kind === "mixture")
      return { library_id, photon_rate_hz, mixture: parts.filter((part) => part.chemical && part.fraction) };
    const { channels } = await api.get("/instrument");
    return { spectrum_hz: stranger(channels, kind === "stranger" ? (photon_rate_hz ?? USUAL_RATE_HZ) : 0) };
  }

  const tell = (placed) =>
    fill(
      now,
      placed.photon_rate_hz
        ? `In place: ${placed.description}, ${words.number(placed.photon_rate_hz)} photons/s`
        : "Nothing is in place, so it is dark.",
    );
  const inTurn = (act) => (pending = pending.then(() => attempt({}, error, act)));

  function place() {
    mixture.hidden = form.elements.choice.value !== "mixture";
    if (!form.elements.choice.value || !form.reportValidity()) return;
    const [{ brightness, choice }, parts] = [forms.valuesOf(form), forms.rowsOf(form)];
    inTurn(async () =>
      tell(await api.put("/instrument/sample", { ...(await requestFor(choice, parts)), brightness, at_once: true })),
    );
  }

  const options = [
    ["", "Choose…"],
    ...chemicals.map((name) => [`chemical:${name}`, name]),
    ...(chemicals.length > 1 ? [["mixture", "A mixture…"]] : []),
    ["stranger", "A made-up substance"],
    ...STANDARDS.map((name) => [`standard:${name}`, `Standard: ${name}`]),
    ["dark", "Nothing (dark)"],
  ];
  const form = h(
    "form.fields",
    { onchange: place, onsubmit: (event) => event.preventDefault() },
    h(
      "div.pair.lead",
      forms.selectField("Simulated sample", "choice", options, { value: inPlace }),
      forms.numberField("Brightness", "brightness", {
        placeholder: "1",
        value: sample.brightness === 1 ? null : sample.brightness,
      }),
    ),
    mixture,
    hint(now),
    error,
  );
  const onchange = ({ target }) => inTurn(() => configure({ realtime: target.checked }));
  const realtime =
    settings &&
    forms.checkField("Take the real time", "realtime", {
      checked: settings.realtime,
      onchange,
      help: "Best watched with a dim sample.",
    });
  tell(sample);
  return { element: h("div.fields", form, realtime), placed: () => pending };
}

/** `picker` is false on a real instrument. */
export const readyToMeasure = (picker) => Promise.all([api.endAlignment(), picker && picker.placed()]);

function settingsForm(requestOf, ...fields) {
  const saved = h("span.hint", { role: "status" });
  const apply = async (values) => {
    fill(saved);
    await configure(requestOf(values));
    fill(saved, "Applied");
  };
  return forms.form(null, apply, fields, errorPlace(), row(forms.submit("Apply", ""), saved));
}

export function noiseForm(settings) {
  const field = (label, name, unit, scale) => forms.numberField(label, name, { unit, scale, value: settings[name] });
  return settingsForm(
    (values) => values,
    forms.pair(field("Dark rate", "dark_rate_hz", "counts/s"), field("Leakage", "leakage", "%", 0.01)),
    forms.pair(field("Dead time", "dead_time_s", "ns", 1e-9), field("Afterpulsing", "afterpulsing", "%", 0.01)),
  );
}

export function channelsForm({ channels, range_cm1 }) {
  const end = (label, name, value) =>
    forms.numberField(label, name, { unit: "cm⁻¹", value, required: true, "data-field": "range_cm1" });
  return settingsForm(
    ({ low, high, ...rest }) => ({ ...rest, range_cm1: [low, high] }),
    forms.pair(
      forms.numberField("Channels", "channels", { value: channels }),
      end("Lowest", "low", range_cm1[0]),
      end("Highest", "high", range_cm1[1]),
    ),
    hint("Designs for other channels then need bringing up to date, and the sample must be put in place again."),
  );
}

export function faultSwitches(faults) {
  const error = errorPlace();
  const onchange = () => attempt({}, error, () => api.put("/instrument/faults", forms.valuesOf(element)));
  const names = {
    unplugged: "A device is unplugged",
    laser_off: "The laser is off",
    saturated: "Room light floods the detector",
  };
  const element = h(
    "div.fields",
    { onchange },
    Object.entries(names).map(([name, label]) => forms.checkField(label, name, { checked: faults[name] })),
    error,
  );
  return element;
}
