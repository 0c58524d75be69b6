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

function mixtureFields(chemicals) {
  const names = [["", "None"], ...chemicals.map((name) => [name, name])];
  const part = (_, n) =>
    forms.pair(
      forms.selectField(`Part ${n + 1}`, `chemical${n}`, names, { value: n < 2 ? chemicals[n] : "" }),
      forms.numberField(`Share ${n + 1}`, `fraction${n}`, { unit: "%", scale: 0.01, value: n < 2 ? 0.5 : null }),
    );
  return h("div.fields", { hidden: true }, Array.from({ length: MIXTURE_PARTS }, part));
}

/** `source` has the `library_id`, `chemicals` and `photon_rate_hz` to offer. `placed()` waits for the last choice. */
export async function samplePicker({ library_id, chemicals = [], photon_rate_hz } = {}) {
  const [sample, settings] = await Promise.all([api.get("/instrument/sample"), simulatorSettings()]);
  const [now, error, mixture] = [h("span", { role: "status" }), errorPlace(), mixtureFields(chemicals)];
  let pending = Promise.resolve();

  async function requestFor({ choice, ...parts }) {
    const [kind, name] = choice.split(/:(.*)/s);
    if (kind === "standard") return { standard: name };
    if (kind === "chemical") return { library_id, photon_rate_hz, chemical: name };
    if (kind === "mixture") {
      const all = Array.from({ length: MIXTURE_PARTS }, (_, n) => ({
        chemical: parts[`chemical${n}`],
        fraction: parts[`fraction${n}`],
      }));
      return { library_id, photon_rate_hz, mixture: all.filter((part) => part.chemical && part.fraction) };
    }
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
    const { brightness, ...chosen } = forms.valuesOf(form);
    inTurn(async () =>
      tell(await api.put("/instrument/sample", { ...(await requestFor(chosen)), brightness, at_once: true })),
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
      forms.selectField("Simulated sample", "choice", options, { value: `chemical:${sample.description}` }),
      forms.numberField("Brightness", "brightness", { placeholder: "1" }),
    ),
    mixture,
    hint(now),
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
  return { element: h("div.fields", form, realtime, error), placed: () => pending };
}

export function noiseForm(settings) {
  const saved = h("span.hint", { role: "status" });
  const apply = async (values) => {
    fill(saved);
    await configure(values);
    fill(saved, "Applied");
  };
  const field = (label, name, unit, scale) => forms.numberField(label, name, { unit, scale, value: settings[name] });
  return forms.form(
    null,
    apply,
    forms.pair(field("Dark rate", "dark_rate_hz", "counts/s"), field("Leakage", "leakage", "%", 0.01)),
    forms.pair(field("Dead time", "dead_time_s", "ns", 1e-9), field("Afterpulsing", "afterpulsing", "%", 0.01)),
    errorPlace(),
    row(forms.submit("Apply", ""), saved),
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
