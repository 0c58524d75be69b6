// Guided calibration and the daily check: what to put in place, then the outcome and what follows from it.

import { address, addressOf, go } from "../address.js";
import * as api from "../api.js";
import { h } from "../dom.js";
import { spectrumAndFit } from "../figures.js";
import * as forms from "../forms.js";
import { STANDARDS, samplePicker } from "../parts/simulator.js";
import { plot } from "../plot.js";
import { card, heading, hint, link, linkButton, notice, progress, row, table, tag } from "../ui.js";
import * as words from "../words.js";

const BACK = ["#/instrument", "Instrument"];
const STANDARD_STEPS = [
  "Put the standard in the sample holder.",
  "Switch the laser on, let it warm up, and close the lid.",
];
const REBUILD = "Designs made before this need rebuilding: open each one, and choose Rebuild.";
export const KINDS = {
  check: {
    title: "Daily check",
    why: "Compares the axis, the signal and the dark rate with their calibration.",
    steps: STANDARD_STEPS,
  },
  dark: {
    title: "Dark rate",
    why: "The counts with no light, which every measurement allows for.",
    steps: ["Block the laser, or switch it off.", "Close the lid."],
    next: "leakage",
  },
  leakage: {
    title: "Leakage",
    why: "The light that passes mirrors that are off.",
    steps: ["Put a bright, steady sample in the holder.", "Switch the laser on, and close the lid."],
    next: "axis",
  },
  axis: {
    title: "Raman shift axis",
    why: "Finds each channel's shift from a standard's bands.",
    steps: STANDARD_STEPS,
    after: REBUILD,
  },
  response: {
    title: "Response to a library",
    why: "Fits spectra from another spectrometer to this one.",
    steps: [
      ["Record two or more of the library's chemicals here, each under its name in the library. ", "#/scans/new"],
      "Choose the library, and tick those recordings.",
    ],
    after: REBUILD,
  },
};
const change = (value) => `${value > 0 ? "+" : ""}${words.share(value)}`;
const READINGS = {
  shift_channels: ["Shift of the axis", (value) => `${value.toFixed(2)} channels`],
  throughput_change: ["Change in signal", change],
  dark_change: ["Change in dark rate", change],
};

async function responseFields(libraryId) {
  const [libraries, scans] = await Promise.all([
    api.list("/libraries"),
    api.list("/scans", { status: "done", limit: 20 }),
  ]);
  return [
    forms.selectField("Library", "library_id", words.named(libraries), { required: true, value: libraryId }),
    scans.length
      ? scans.map((scan) => forms.checkField(scan.sample || scan.id, scan.id, { help: words.when(scan.created_at) }))
      : hint("Nothing is recorded yet."),
  ];
}

export async function newCalibration({ query }) {
  const kind = Object.hasOwn(KINDS, query.kind) ? query.kind : "check";
  const { title, why, steps } = KINDS[kind];
  const instrument = await api.get("/instrument");
  const picker = instrument.simulated && kind !== "response" && (await samplePicker());
  const axis = instrument.calibration.find((one) => one.kind === "axis");

  async function begin({ standard, precision, max_exposure_s, library_id, ...ticked }) {
    const scans = Object.keys(ticked)
      .filter((id) => ticked[id])
      .map((scan_id) => ({ scan_id }));
    if (kind === "response" && scans.length < 2) throw new api.ApiError("Tick two or more recordings.", 422);
    await Promise.all([api.endAlignment(), picker?.placed?.()]);
    go(
      addressOf((await api.post("/calibrations", { kind, standard, precision, max_exposure_s, library_id, scans })).id),
    );
  }

  const usual = axis && (await api.record(axis.id)).standard;
  const form = forms.form(
    "Start",
    begin,
    h(
      "ol.guide",
      steps.map((step) => h("li", Array.isArray(step) ? [step[0], link(step[1], "Record a spectrum")] : step)),
    ),
    steps === STANDARD_STEPS &&
      forms.selectField(
        "Standard",
        "standard",
        STANDARDS.map((name) => [name, words.sentence(name)]),
        { value: usual },
      ),
    steps === STANDARD_STEPS &&
      forms.advanced(
        "Advanced",
        forms.pair(
          forms.numberField("Precision", "precision", {
            unit: "noise, as % of the tallest band",
            scale: 0.01,
            placeholder: "1",
          }),
          forms.numberField("Time limit", "max_exposure_s", { unit: "s", placeholder: "300" }),
        ),
      ),
    kind === "response" && (await responseFields(query.library)),
  );
  return h(
    "div.narrow",
    heading(title, { back: BACK, about: why, record: instrument }),
    card("Before you start", form),
    picker && card("Simulator", picker.element),
  );
}

function outcome(done) {
  const { next, after } = KINDS[done.kind];
  const readings = {
    Reading: (one) => [h("b", READINGS[one.name][0]), one.advice && hint(one.advice)],
    "#Found": (one) => READINGS[one.name][1](one.value),
    "#Limit": (one) => `± ${READINGS[one.name][1](one.limit).replace("+", "")}`,
    "#State": (one) => (one.passed ? tag("done", "check", "Passed") : tag("failed", "alert", "Failed")),
  };
  const bands = {
    "#Band (cm⁻¹)": (one) => one.tabulated_cm1.toFixed(1),
    "#Found at": (one) => one.found_cm1.toFixed(1),
    "#Off after the fit": (one) => one.residual_cm1.toFixed(1).replace(/^-0\.0$/, "0.0"),
  };
  const matches = { Chemical: (one) => one.chemical, "#Explained by the library": (one) => words.share(one.explained) };
  return [
    notice(done.passed === false ? "bad" : "good", done.outcome),
    done.readings.length > 0 && card("Readings", table(done.readings, readings)),
    done.matches.length > 0 && card("Recordings", table(done.matches, matches)),
    done.spectrum_hz.length > 0 &&
      card(
        words.sentence(done.standard),
        plot("The standard's spectrum", spectrumAndFit(done)),
        done.bands.length > 0 && table(done.bands, bands),
      ),
    after && hint(after),
    row(
      next && linkButton(address("/calibrations/new", { kind: next }), `Next: ${KINDS[next].title}`, "primary"),
      after && linkButton("#/designs", "Go to Designs"),
    ),
  ];
}

export async function calibration({ id, signal }) {
  const shown = await api.record(id);
  const actions = linkButton(address("/calibrations/new", { kind: shown.kind }), "Start over");
  return h(
    "div.narrow",
    heading(KINDS[shown.kind].title, { back: BACK, about: words.when(shown.created_at), record: shown, actions }),
    progress(shown, signal, "Measuring", outcome),
  );
}
