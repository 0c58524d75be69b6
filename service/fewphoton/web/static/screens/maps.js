// The stored maps, and one's full record, which is also its printed report.

import { address, addressOf, go, remember } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { answerOf, mapView } from "../parts/map/view.js";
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
  row,
  stack,
  stateTag,
  table,
} from "../ui.js";
import * as words from "../words.js";
import { historyKinds } from "./history.js";

const PAGE = 50;
const FORMATS = {
  png: "Picture (PNG)",
  tiff: "OME-TIFF",
  hdf5: "HDF5",
  csv: "Pixels (CSV)",
  particles: "Particles (CSV)",
};
const LAYOUT = {
  Time: (map) => h("time", linkTo(map.id, words.when(map.created_at))),
  Sample: (map) => map.sample || words.NONE,
  Outcome: stateTag,
  Mostly: (map) =>
    map.shares
      .slice(0, 3)
      .map((one) => `${answerOf(one)} ${words.share(one.share)}`)
      .join(", "),
  "#Pixels": (map) => `${map.columns} × ${map.rows}`,
  "#Exposure": (map) => words.duration(map.exposure_s),
  Marks: (map) => row(marks(map)),
};

export async function maps({ query }) {
  const [results, error] = [stack(), errorPlace()];
  let latest = null;

  async function load({ search, before }) {
    const mine = (latest = {});
    const page = await api.get("/maps", { search, before, limit: PAGE });
    if (mine !== latest) return;
    const newest = before && linkButton(address("/maps", { search }), "Newest");
    const older = page.next_before && linkButton(address("/maps", { search, before: page.next_before }), "Older");
    fill(
      results,
      table(page.items, LAYOUT, search ? "No map matches." : "No maps yet. Every map is kept here."),
      row(newest, older),
    );
  }

  const oninput = ({ target: { value: search } }) => {
    remember(address("/maps", { search }));
    attempt({}, error, () => load({ search }));
  };
  const search = forms.textField("Search", "search", {
    type: "search",
    value: query.search,
    placeholder: "Sample or notes",
  });
  await load(query);
  return [
    heading("History"),
    historyKinds("#/maps"),
    h("section.card.history", h("search.filters", { oninput }, search), error, results),
  ];
}

function recordOf(map, design, library) {
  const area = map.width_um && `${words.number(map.width_um, 5)} × ${words.number(map.height_um, 5)} µm`;
  const measurement = facts([
    ["Sample", map.sample],
    ["Notes", map.notes],
    ...map.metadata.map(({ key, value }) => [key, value]),
    ["Started", new Date(map.created_at).toLocaleString("sv", { timeZoneName: "short" })],
    ["Started by", map.started_by],
    ["Pixels", `${words.count(map.columns)} × ${words.count(map.rows)}`],
    ["Area", area && `${area}, from ${words.position(map.x_um, map.y_um)}`],
    ["Asked for", `${words.number(map.target_confidence * 100, 6)}% sure of each pixel`],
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
    ["Instrument", map.instrument?.name ?? "The client's own hardware"],
    [
      "Calibrations",
      map.instrument &&
        (map.instrument.calibration_ids.length
          ? map.instrument.calibration_ids.map((id) => h("div", linkTo(id)))
          : "None"),
    ],
    ["Dark rate", words.rate(map.detector.dark_rate_hz)],
    ["Software", `fewphoton ${map.software_version}`],
  ]);
  return columns("even", card("Measurement", measurement), card("Made with", origin));
}

function inferAgain(map, models) {
  const infer = async (body) => go(addressOf((await api.post(`${api.pathOf(map.id)}/reinfer`, body)).id));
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
    fill(record, recordOf(ended, design, library));
    if (!ended.trips) return;
    fill(side, inferAgain(ended, models));
    fill(
      exports,
      !ended.external && linkButton(address("/map", { show: id }), "Open in Map"),
      Object.entries(FORMATS).map(([format, name]) => download(name, `/exports/maps/${id}`, { format })),
      h("button.primary", { type: "button", onclick: () => print() }, "Print report"),
    );
  });
  const title = `Map report${shown.sample && `: ${shown.sample}`}`;
  return [
    heading(title, {
      back: ["#/maps", "History"],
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
