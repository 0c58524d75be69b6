// The guide to each calibration and to the daily check: what to put in place.

import { address, go, goTo } from "../address.js";
import * as api from "../api.js";
import { h } from "../dom.js";
import * as forms from "../forms.js";
import { STANDARDS, readyToMeasure, samplePicker } from "../parts/simulator.js";
import { card, heading, hint, linkButton, row } from "../ui.js";
import * as words from "../words.js";

export const BACK = ["#/instrument", "Instrument"];
const STANDARD_STEPS = [
  "Put the standard in the sample holder.",
  "Switch the laser on, let it warm up, and close the lid.",
];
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
    next: "response",
  },
  response: {
    title: "Response to a library",
    why: "Fits spectra from another spectrometer to this one.",
    steps: [
      "Choose the library. If it was recorded on this instrument, skip this step.",
      "Record two or more of its chemicals here.",
      "Tick those recordings.",
    ],
  },
};

/** The newest recording of each of the library's chemicals since the axis was calibrated starts as ticked. */
async function responseFields(libraryId, axis) {
  const [libraries, scans] = await Promise.all([
    api.newestLibraries(),
    api.list("/scans", { status: "done", limit: 50 }),
  ]);
  if (!libraries.length) return hint("There is no library yet.");
  const library = await api.record(libraryId ?? libraries[0].id).then(({ newest_id }) => api.record(newest_id));
  const known = new Set(library.chemicals.map((name) => name.toLowerCase()));
  const own = scans.filter(({ sample }) => known.has(sample.toLowerCase()));
  const usual = (scan) =>
    scan === own.find(({ sample }) => sample === scan.sample) && scan.created_at > (axis?.created_at ?? "");
  const onchange = ({ target }) => go(address("/calibrations/new", { kind: "response", library: target.value }));
  return [
    forms.selectField("Library", "library_id", words.named(libraries), { value: library.id, onchange }),
    own.length
      ? own.map((scan) =>
          forms.checkField(scan.sample, scan.id, { help: words.when(scan.created_at), checked: usual(scan) }),
        )
      : hint("None of its chemicals is recorded yet."),
    row(linkButton(address("/scans/new", { library: library.id, for: "response" }), "Record a spectrum")),
  ];
}

/** That of the check that failed, since only it can clear the failure. Or else the one last used. */
async function usualStandard({ check }, axis) {
  const records = await Promise.all([check.calibration_id, axis?.id].filter(Boolean).map(api.record));
  return records.find(({ standard }) => standard)?.standard;
}

const standardFields = (usual) => [
  forms.selectField(
    "Standard",
    "standard",
    STANDARDS.map((name) => [name, words.sentence(name)]),
    { value: usual },
  ),
  forms.advanced(
    "Advanced",
    forms.pair(
      forms.numberField("Precision", "precision", { unit: "%", scale: 0.01, placeholder: "1" }),
      forms.numberField("Time limit", "max_exposure_s", { unit: "s", placeholder: "300" }),
    ),
    hint("The precision is the noise, as a share of the tallest band."),
  ),
];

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
    await readyToMeasure(picker);
    goTo(await api.post("/calibrations", { kind, standard, precision, max_exposure_s, library_id, scans }));
  }

  const form = forms.form(
    "Start",
    begin,
    h(
      "ol.guide",
      steps.map((step) => h("li", step)),
    ),
    steps === STANDARD_STEPS && standardFields(await usualStandard(instrument, axis)),
    kind === "response" && (await responseFields(query.library, axis)),
  );
  return h(
    "div.narrow",
    heading(title, {
      back: BACK,
      about: why,
      record: instrument,
      actions: kind === "response" && linkButton("#/designs", "Skip this"),
    }),
    card("Before you start", form),
    picker && card("Simulator", picker.element),
  );
}
