// Recording a whole spectrum with the instrument, and adding it to a library.

import { addressOf, go } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as figure from "../figures.js";
import * as forms from "../forms.js";
import { plot } from "../plot.js";
import { card, columns, download, heading, hint, notice, progress } from "../ui.js";
import * as words from "../words.js";

const BACK = ["#/libraries", "Libraries"];
const QUALITIES = [
  [0.03, "Quick: noise 3% of the tallest band"],
  [0.01, "Good: 1%"],
  [0.003, "Best: 0.3%"],
];

export async function newScan({ query }) {
  const begin = async (request) => {
    await api.endAlignment();
    go(addressOf((await api.post("/scans", request)).id, { library: query.library }));
  };
  const form = forms.form(
    "Record",
    begin,
    forms.textField("Chemical", "sample", { value: query.chemical, required: true, autofocus: true }),
    forms.pair(
      forms.selectField("Quality", "precision", QUALITIES, { value: 0.01 }),
      forms.numberField("Time limit", "max_exposure_s", { unit: "s", value: 300 }),
    ),
  );
  const about = "The instrument scans every channel. You see the spectrum before it joins a library.";
  return h("div.narrow", heading("Record a spectrum", { back: BACK, about }), card("Put a pure sample in place", form));
}

async function adding(done, libraryId) {
  const libraries = words.named(await api.list("/libraries"));
  const add = async ({ library, name, ...addition }) => {
    const body = { add: [{ scan_id: done.id, ...addition }] };
    const made = library
      ? api.post(`${api.pathOf(library)}/versions`, body)
      : api.post("/libraries/from-scans", { name: name ?? "Recorded spectra", ...body });
    go(addressOf((await made).id));
  };
  const name = forms.textField("Name of the new library", "name", { placeholder: "Recorded spectra" });
  const onchange = () => (name.hidden = Boolean(form.elements.library.value));
  const form = forms.form(
    "Add to the library",
    add,
    forms.textField("Chemical", "chemical", { value: done.sample, required: true }),
    forms.checkField("It is a blank", "blank", { help: "An empty vial or pure background." }),
    forms.selectField("Library", "library", [["", "A new library"], ...libraries], { value: libraryId, onchange }),
    name,
  );
  onchange();
  const noisy =
    !done.target_met && notice("warn", "The time ran out before it reached the quality that you asked for.");
  const exported = download("Save as JCAMP-DX", `/exports/scans/${done.id}/spectrum`);
  return card(
    "Keep it",
    noisy,
    form,
    hint("Then learn a model and design masks again, so that measurements know it."),
    exported,
  );
}

export async function scan({ id, query, signal }) {
  const [shown, chart, spent] = [await api.record(id), plot("The recorded spectrum", null, 420), h("span.hint")];
  const onChange = (now) => {
    const noise =
      now.precision_reached === null ? "" : `; noise is ${words.share(now.precision_reached)} of the tallest band`;
    fill(spent, `${words.some(now.photons, "photon")} in ${words.seconds(now.exposure_s)}${noise}`);
    chart.show(figure.spectrum(now, "Recorded"));
  };
  return [
    heading(`Spectrum of ${shown.sample || "the sample"}`, { back: BACK, record: shown }),
    columns(
      "aside",
      card(["Spectrum", spent], chart),
      progress(shown, signal, "Recording", (done) => adding(done, query.library), onChange),
    ),
  ];
}
