// Recording a whole spectrum with the instrument, adding it to a library, and finding it again.

import { address, addressOf, go, goTo } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as figure from "../figures.js";
import * as forms from "../forms.js";
import * as records from "../parts/records.js";
import { readyToMeasure, samplePicker } from "../parts/simulator.js";
import { plot } from "../plot.js";
import {
  card,
  columns,
  download,
  facts,
  heading,
  hint,
  linkButton,
  marks,
  notice,
  progress,
  row,
  stateTag,
} from "../ui.js";
import * as words from "../words.js";

const QUALITIES = [
  [0.03, "Quick: noise 3% of the tallest band"],
  [0.01, "Good: 1%"],
  [0.003, "Best: 0.3%"],
];
const LAYOUT = {
  Time: records.timeOf,
  Sample: records.sampleOf,
  State: stateTag,
  "#Noise": (one) => words.share(one.precision_reached),
  "#Exposure": (one) => words.seconds(one.exposure_s),
  Marks: (one) => row(marks(one)),
};
const responseGuide = (library) => address("/calibrations/new", { kind: "response", library });

export async function scans({ query, signal }) {
  const fields = records.searchFields(query);
  return [
    heading("History", { actions: linkButton("#/scans/new", "Record a spectrum") }),
    records.historyKinds("/scans"),
    await records.recordList({ path: "/scans", query, signal, fields, layout: LAYOUT, noun: "scan" }),
  ];
}

/** `for=response` in the address means that the guide to the response has led here, and is to be led back to. */
export async function newScan({ query }) {
  const [instrument, library] = await Promise.all([api.get("/instrument"), query.library && api.record(query.library)]);
  const picker =
    instrument.simulated &&
    (await samplePicker(library ? { library_id: library.id, chemicals: library.chemicals } : {}));
  const begin = async (request) => {
    await readyToMeasure(picker);
    go(addressOf((await api.post("/scans", request)).id, { library: query.library, for: query.for }));
  };
  const guided = query.for === "response";
  const form = forms.form(
    "Record",
    begin,
    guided && library
      ? forms.selectField(
          "Chemical",
          "sample",
          library.chemicals.map((name) => [name, name]),
          { autofocus: true },
        )
      : forms.textField("Chemical", "sample", { value: query.chemical, required: true, autofocus: true }),
    forms.pair(
      forms.selectField("Quality", "precision", QUALITIES, { value: 0.01 }),
      forms.numberField("Time limit", "max_exposure_s", { unit: "s", value: 300 }),
    ),
  );
  const about = "The instrument scans every channel. You see the spectrum before it is used.";
  const back = guided ? [responseGuide(query.library), "Calibration"] : ["#/libraries", "Libraries"];
  return h(
    "div.narrow",
    heading("Record a spectrum", { back, about }),
    card("Put a pure sample in place", form),
    picker && card("Simulator", picker.element),
  );
}

/** To the library's newest version, and only once, as after pressing Back. */
async function addTo(libraryId, addition) {
  const { newest_id } = await api.record(libraryId);
  const newest = await api.record(newest_id);
  const label = newest.replicates.find(
    ({ chemical }) => chemical.toLowerCase() === addition.chemical.trim().toLowerCase(),
  );
  const { spectra = [] } = label ? await api.get(`${api.pathOf(newest_id)}/spectra`, { chemical: label.chemical }) : {};
  if (spectra.some(({ source }) => source === addition.scan_id)) return newest;
  return api.post(`${api.pathOf(newest_id)}/versions`, { add: [addition] });
}

async function adding(done, libraryId) {
  const [libraries, suggested] = await Promise.all([api.newestLibraries(), libraryId && api.record(libraryId)]);
  const add = async ({ library, name = "Recorded spectra", ...label }) => {
    const addition = { scan_id: done.id, ...label };
    const made = library ? addTo(library, addition) : api.post("/libraries/from-scans", { name, add: [addition] });
    goTo(await made);
  };
  const name = forms.textField("Name of the new library", "name", { placeholder: "Recorded spectra" });
  const onchange = () => (name.hidden = Boolean(form.elements.library.value));
  const form = forms.form(
    "Add to the library",
    add,
    forms.textField("Chemical", "chemical", { value: done.sample, required: true }),
    forms.checkField("It is a blank", "blank", { help: "An empty vial or pure background." }),
    forms.selectField("Library", "library", [["", "A new library"], ...words.named(libraries)], {
      value: suggested?.newest_id,
      onchange,
    }),
    name,
  );
  onchange();
  return card("Keep it", form, hint("That library's designs then offer to bring themselves up to date."));
}

const leadingBack = (library) =>
  card(
    "It is recorded",
    hint("The response needs two or more chemicals."),
    row(
      linkButton(responseGuide(library), "Back to the calibration", "primary"),
      linkButton(address("/scans/new", { library, for: "response" }), "Record another"),
    ),
  );

export async function scan({ id, query, signal }) {
  const [shown, chart, spent] = [await api.record(id), plot("The recorded spectrum", null, 420), h("span.hint")];
  const onChange = (now) => {
    const noise =
      now.precision_reached === null ? "" : `; noise is ${words.share(now.precision_reached)} of the tallest band`;
    fill(spent, `${words.some(now.photons, "photon")} in ${words.seconds(now.exposure_s)}${noise}`);
    chart.show(figure.spectrum(now, "Recorded"));
  };
  const whenDone = async (done) => [
    !done.target_met && notice("warn", "The time ran out before it reached the quality that you asked for."),
    query.for === "response" ? leadingBack(query.library) : await adding(done, query.library),
    card(
      ["Record", download("Save as JCAMP-DX", `/exports/scans/${id}/spectrum`)],
      facts([...records.labelFacts(done), ...records.instrumentFacts(done)]),
    ),
    records.amendments(done),
  ];
  return [
    heading(`Spectrum of ${shown.sample || "the sample"}`, { back: records.backTo("/scans", "Scans"), record: shown }),
    columns("aside", card(["Spectrum", spent], chart), progress(shown, signal, "Recording", whenDone, onChange)),
  ];
}
