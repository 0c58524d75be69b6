// The stored maps, and one's full record, which is also its printed report.

import { address, goTo } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { answerOf, mapView } from "../parts/map/view.js";
import {
  amendments,
  backTo,
  historyKinds,
  instrumentFacts,
  labelFacts,
  recordList,
  sampleOf,
  searchFields,
  timeOf,
} from "../parts/records.js";
import {
  attempt,
  card,
  columns,
  download,
  errorPlace,
  facts,
  heading,
  linkButton,
  linkTo,
  marks,
  printButton,
  row,
  stack,
  stateTag,
} from "../ui.js";
import * as words from "../words.js";

const FORMATS = {
  png: "Picture (PNG)",
  tiff: "OME-TIFF",
  hdf5: "HDF5",
  csv: "Pixels (CSV)",
  particles: "Particles (CSV)",
};
const LAYOUT = {
  Time: timeOf,
  Sample: sampleOf,
  State: stateTag,
  Mostly: (map) =>
    map.shares
      .slice(0, 3)
      .map((one) => `${answerOf(one)} ${words.share(one.share)}`)
      .join(", "),
  "#Pixels": words.grid,
  "#Exposure": (map) => words.duration(map.exposure_s),
  Marks: (map) => row(marks(map)),
};

export async function maps({ query, signal }) {
  return [
    heading("History"),
    historyKinds("/maps"),
    await recordList({ path: "/maps", query, signal, fields: searchFields(query), layout: LAYOUT, noun: "map" }),
  ];
}

function recordOf(map, design, library) {
  const area = map.width_um && `${words.number(map.width_um, 5)} × ${words.number(map.height_um, 5)} µm`;
  const measurement = facts([
    ...labelFacts(map),
    ["Pixels", words.grid(map)],
    ["Area", area && `${area}, from ${words.position(map.x_um, map.y_um)}`],
    ["Asked for", `${words.percent(map.target_confidence)} sure of each pixel`],
    ["Other substances", map.closed_set ? "Assumed absent" : "Checked for"],
    ["Time limit", map.max_clock_s && words.duration(map.max_clock_s)],
    ["Exposure limit", map.max_exposure_s && words.duration(map.max_exposure_s)],
    ["Exposure", `${words.duration(map.exposure_s)}, with ${words.some(map.photons, "photon")} counted`],
    ["Counts taken from", map.source_map_id && linkTo(map.source_map_id)],
    ["Map", map.id],
  ]);
  const origin = facts([
    ["Library", linkTo(library.id, words.nameOf(library))],
    ["Model", linkTo(map.model_id)],
    ["Design", linkTo(design.id, words.nameOf(design))],
    ...instrumentFacts(map),
    ["Dark rate", words.rate(map.detector.dark_rate_hz)],
    ["Software", `fewphoton ${map.software_version}`],
  ]);
  return columns("even", card("Measurement", measurement), card("Made with", origin));
}

function inferAgain(map, models) {
  const infer = async (body) => goTo(await api.post(`${api.pathOf(map.id)}/reinfer`, body));
  const choice = forms.selectField("Model", "model_id", words.named(models), {
    help: "The same counts make a new map.",
  });
  return h("div.actions", card("Under another model", forms.form("Infer again", infer, choice)));
}

export async function mapReport({ id, signal }) {
  const shown = await api.record(id);
  const [design, library, models] = await Promise.all([
    api.record(shown.design_id),
    api.record(shown.library_id),
    api.list("/models", { status: "done" }),
  ]);
  const [view, record, exports, side, error] = [mapView(signal), stack(), row(), stack(), errorPlace()];
  attempt({}, error, async () => {
    const ended = await view.follow(shown, signal);
    fill(record, recordOf(ended, design, library), !api.unfinished(ended) && amendments(ended));
    if (!ended.trips) return;
    fill(side, inferAgain(ended, models));
    fill(
      exports,
      !ended.external && linkButton(address("/map", { show: id }), "Open in Map"),
      Object.entries(FORMATS).map(([format, name]) => download(name, `/exports/maps/${id}`, { format })),
      printButton(),
    );
  });
  const title = `Map report${shown.sample && `: ${shown.sample}`}`;
  return [
    heading(title, {
      back: backTo("/maps"),
      about: words.when(shown.created_at),
      record: shown,
      actions: exports,
    }),
    error,
    h("div.mapped", view.picture, stack(view.shares, side)),
    record,
    view.particles,
  ];
}
