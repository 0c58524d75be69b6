// Making a map, and working with it.

import { address, addressOf, again, go, remember } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { chosenDesign, designField, finishedDesigns, sampleLabels, trigger } from "../parts/bench.js";
import { spotCard } from "../parts/map/spot.js";
import { mapView } from "../parts/map/view.js";
import { readiness, toScreen } from "../parts/readiness.js";
import { explained } from "../problems.js";
import { readsOnly } from "../session.js";
import { action, attempt, card, errorPlace, heading, hint, linkButton, notice, progress, row, stack } from "../ui.js";
import * as words from "../words.js";

const SIDES = [32, 64, 128, 256, 512, 1024, 2048];
const AREA = ["x_um", "y_um", "width_um", "height_um"];
const TYPING_MS = 400;
const ORDERS = { pixel: "All masks at each pixel", line: "One mask a line", frame: "One mask a frame" };

async function tryTablet(signal) {
  const library = await api.post("/libraries/demo", undefined, { of: "tablet" });
  await api.put("/instrument/sample", { library_id: library.id, tablet: true });
  const made = (await api.list("/designs", { status: "done" })).find((one) => one.library_id === library.id);
  const model =
    made || (await api.finished(await api.post("/models", { library_id: library.id, name: library.name }), signal));
  go(
    address("/map", { design: (made ?? (await api.post("/designs", { model_id: model.id, name: library.name }))).id }),
  );
}

const demoButton = (signal, look) => action("Try the demo tablet", () => tryTablet(signal), look);

async function simulatorCard(design, signal) {
  const [now, model] = [h("span", { role: "status" }), await api.record(design.model_id)];
  const tell = ({ description }) =>
    fill(now, description ? `In place: ${description}` : "Nothing is in place, so it is dark.");
  tell(await api.get("/instrument/sample"));
  const tablet = { library_id: design.library_id, photon_rate_hz: model.photon_rate_hz, tablet: true };
  const place = action("Make a tablet of this library", async () => tell(await api.put("/instrument/sample", tablet)));
  return card("Simulator", hint(now), place, demoButton(signal));
}

function settings({ field_um: [width_um, height_um], raster }) {
  const length = (label, name, placeholder) => forms.numberField(label, name, { unit: "µm", placeholder });
  const sides = SIDES.map((side) => [side, words.count(side)]);
  return [
    raster
      ? hint(`The scanner runs by itself, over ${words.grid({ rows: raster[0], columns: raster[1] })}.`)
      : [
          forms.pair(length("Left", "x_um", "0"), length("Top", "y_um", "0")),
          forms.pair(length("Width", "width_um", String(width_um)), length("Height", "height_um", String(height_um))),
        ],
    forms.pair(
      !raster && forms.selectField("Pixels across", "side", sides, { value: 128 }),
      forms.numberField("Time limit", "max_clock_s", { unit: "s", placeholder: "None" }),
    ),
    forms.advanced(
      "Options",
      forms.selectField(
        "How sure",
        "confidence",
        [0.95, 0.99, 0.999].map((value) => [value, words.percent(value)]),
        { value: 0.99 },
      ),
      forms.checkField("Everything there is in the library", "closed_set", {
        help: "Faster, but any other substance gets a wrong name.",
      }),
    ),
  ];
}

/** The pixels are as near to square as whole numbers allow, and `side` of them lie along the longer side. */
function requestOf({ side, ...values }, { field_um, raster }) {
  if (raster) return { ...values, rows: raster[0], columns: raster[1] };
  const width = values.width_um ?? field_um[0] - (values.x_um ?? 0);
  const height = values.height_um ?? field_um[1] - (values.y_um ?? 0);
  const along = (length) => Math.max(1, Math.round((side * length) / Math.max(width, height)) || 1);
  return { ...values, columns: along(width), rows: along(height) };
}

function boxArea(map, { left, top, right, bottom }) {
  const [width, height] = [map.width_um / map.columns, map.height_um / map.rows];
  const values = [map.x_um + left * width, map.y_um + top * height, (right - left) * width, (bottom - top) * height];
  return Object.fromEntries(AREA.map((name, at) => [name, Number(values[at].toPrecision(12))]));
}

function bench(designs, design, instrument, simulator, first, screenSignal) {
  const [error, expected, labels] = [errorPlace(), h("p.hint.expected", { role: "status" }), sampleLabels()];
  const [big, { scanner }] = [trigger("Map", error), instrument];
  const chooser = designField(designs, design, { onchange: ({ target }) => toScreen("/map")(target.value) });
  const [selection, after, shown] = [stack(), h("div.row.after"), h("div.mapped", { hidden: true })];
  const waiting = card(
    "No map yet",
    hint("Choose an area, and press Map. The picture sharpens as the counts come in."),
  );
  const form = forms.form(null, begin, big.button, expected, error, chooser, labels.element, settings(scanner));
  let [watching, typing, picked] = [new AbortController(), null, null];

  const setArea = (area) => AREA.forEach((name) => (form.elements[name].value = area[name] ?? ""));
  const request = (values = forms.valuesOf(form)) => requestOf(values, scanner);

  async function estimate() {
    const mine = typing;
    if (screenSignal.aborted) return;
    const inWords = ({ clock_s, order, revisits }) =>
      `About ${words.duration(Number(clock_s.toPrecision(2)))}. ${ORDERS[order]}${revisits ? ", then back to the unsure pixels" : ""}.`;
    const text = await api
      .post("/maps/estimate", request())
      .then(inWords, (problem) => explained(problem, form)[0].text);
    if (mine === typing) fill(expected, text);
  }

  function estimateSoon() {
    if (readsOnly()) return;
    clearTimeout(typing);
    fill(expected, "Working out how long it will take…");
    typing = setTimeout(estimate, TYPING_MS);
  }

  async function start(body) {
    await api.endAlignment();
    return api.post("/maps", body);
  }

  async function begin(values) {
    if (big.going) return;
    const made = await start(request(values));
    labels.used();
    localStorage.setItem("map design", design.id);
    if (screenSignal.aborted) return;
    remember(address("/map", { show: made.id }));
    watch(made);
  }

  async function watch(made) {
    watching.abort();
    const signal = AbortSignal.any([screenSignal, (watching = new AbortController()).signal]);
    [shown.hidden, waiting.hidden] = [false, true];
    [selection, after].forEach((place) => fill(place));
    big.set({ going: api.unfinished(made) ? made : null });
    await attempt({}, error, () => view.follow(made, signal));
    if (signal.aborted) return;
    big.set({ going: null });
    fill(
      after,
      hint(`Saved ${words.when(made.created_at)}`),
      linkButton(addressOf(made.id), "Record, report and export"),
    );
  }

  function onPick(map, spot) {
    const mine = (picked = {});
    const mapAgain = async ({ id }) => {
      const same = ["rows", "columns", "sample", "notes", "closed_set", "max_clock_s", ...AREA].map((name) => [
        name,
        map[name],
      ]);
      const made = await start({ ...Object.fromEntries(same), confidence: map.target_confidence, design_id: id });
      go(address("/map", { show: made.id }));
    };
    attempt({}, error, async () => {
      const spotted = await spotCard(map, spot, screenSignal, !scanner.raster && mapAgain);
      if (mine === picked) fill(selection, spotted);
    });
  }

  function onBox(map, box) {
    picked = null;
    if (map.external) return fill(selection, notice("warn", "This map was made on another scanner."));
    if (scanner.raster) return fill(selection, notice("warn", "Zoom in with the scanner's own software."));
    const area = boxArea(map, box);
    const finer = () => {
      setArea(area);
      estimateSoon();
      return begin({ ...forms.valuesOf(form), design_id: map.design_id, sample: map.sample, notes: map.notes });
    };
    const size = `${words.number(area.width_um)} × ${words.number(area.height_um)} µm`;
    fill(selection, card("This box", h("p", h("b", size)), action("Map it finer", finer, "primary")));
  }

  const view = mapView(screenSignal, { onPick, onBox });
  form.addEventListener("input", ({ target }) => !labels.element.contains(target) && estimateSoon());
  const wholeField = action("Whole field", () => (setArea({}), estimateSoon()), "quiet");
  if (!scanner.raster) form.querySelector("details").before(row(wholeField));
  forms.keep(form, "map", ["design_id", "closed_set", "sample", "notes"]);
  fill(shown, stack(view.picture, after), stack(selection, view.shares, view.particles));
  estimateSoon();
  if (first) watch(first);
  return [
    readiness(instrument, design, screenSignal, toScreen("/map"), (blocked) => big.set({ blocked })),
    h("div.bench", h("div.controls", h("section.card", form), simulator), h("div.readout", waiting, shown)),
  ];
}

export async function map({ query, signal }) {
  const [designs, instrument, running] = await Promise.all([
    finishedDesigns(),
    api.get("/instrument"),
    api.newest("/maps", { status: "running" }),
  ]);
  const shownId = query.show ?? (query.design ? null : running?.id);
  const first = shownId && (await api.record(shownId));
  const design = await chosenDesign(designs, first?.design_id ?? query.design, localStorage.getItem("map design"));
  const narrow = (title, about, ...content) => h("div.start", heading(title, { about }), content);

  if (!instrument.scanner)
    return narrow(
      "Map",
      "This instrument has no scanner. Lab software can make a map with its own, and it then appears in History.",
      row(linkButton("#/maps", "Stored maps")),
    );
  if (!design)
    return narrow(
      "Map",
      "A map shows which chemical is where. It needs a design, as any measurement does.",
      row(linkButton("#/measure", "Make a design"), instrument.simulated && demoButton(signal, "primary")),
    );
  if (design.status !== "done")
    return narrow("Nearly ready", words.nameOf(design), progress(design, signal, "Designing the masks", again));
  if (design.id === query.design) localStorage.setItem("map design", design.id);
  const simulator = instrument.simulated && (await simulatorCard(design, signal));
  return [h("h1.unseen", "Map"), bench(designs, design, instrument, simulator, first, signal)];
}
