// A map from another spectrometer: its picture, the spectrum of any part, and picking parts for a library.

import { addressOf, goTo } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import { replicates } from "../figures.js";
import * as forms from "../forms.js";
import { packed, scaled } from "../parts/map/layers.js";
import { viewer } from "../parts/map/viewer.js";
import { plot } from "../plot.js";
import { action, attempt, card, errorPlace, heading, hint, reading, row } from "../ui.js";
import * as words from "../words.js";

const ENDS = [0.002, 0.998]; // of the pixels, between which a band's scale runs
const [PICKED, DIMMED] = [0xffffffff, 0x7f7f7f];
const range = (from, to) => Array.from({ length: to - from }, (_, step) => from + step);

function coloursOf({ colour, intensity, spectrum_index }, ofBand) {
  const sorted = Float32Array.from(intensity.filter((_, at) => spectrum_index[at] >= 0)).sort();
  const colours = ofBand
    ? scaled(Float32Array.from(intensity), ...ENDS.map((share) => sorted[Math.round(share * (sorted.length - 1))]))
    : Uint32Array.from(colour, (rgb) => packed([rgb >> 16, (rgb >> 8) & 255, rgb & 255]));
  return colours.map((each, at) => (spectrum_index[at] < 0 ? 0 : each));
}

/** The parts that will be chemicals. `onShow` gets the one whose name is being typed, or null. */
function pickList(onShow) {
  const [element, picks] = [h("div.fields"), new Map()];
  function add({ chemical, pixels, part }) {
    const name = forms.textField(`Name, for ${words.some(pixels.length, "pixel")}`, "chemical", {
      value: chemical,
      required: true,
      onfocus: () => onShow({ pixels, part }),
      onblur: () => onShow(null),
    });
    const line = forms.removable("it", (removed) => picks.delete(removed), name);
    picks.set(element.appendChild(line), pixels);
    return name.querySelector("input");
  }
  return {
    element,
    add,
    clear: () => (picks.clear(), fill(element)),
    values: () => [...picks].map(([line, pixels]) => ({ ...forms.valuesOf(line), pixels })),
  };
}

function sceneButton(library, index) {
  const placed = h("span.hint", { role: "status" });
  const place = async () => {
    await api.put("/instrument/sample", { library_id: library.id, map_index: index });
    fill(placed, "It is in place, to be mapped.");
  };
  return row(placed, action("Put it on the simulator", place));
}

export async function importedMap(library, index, signal) {
  const path = `${api.pathOf(library.id)}/maps/${index}`;
  const [map, instrument] = await Promise.all([api.get(path), api.get("/instrument")]);
  const [chart, about, error, legend] = [plot("The spectrum", null, 280), hint(), errorPlace(), hint()];
  let [colours, chosen, latest] = [coloursOf(map), null, 0];

  /** `part` is a box or a few pixels, as the service takes them. */
  async function showSpectrum(part, where) {
    const mine = ++latest;
    const mean = await api.get(`${path}/spectrum`, part, signal);
    if (mine !== latest) return;
    chart.show(replicates([{ index: 0, ...mean }]));
    fill(about, mean.n_spectra > 1 ? `The mean of ${words.count(mean.n_spectra)} spectra` : "One spectrum", where);
  }

  function choose({ left, top, right, bottom }) {
    const part = { row: top, column: left, rows: bottom - top, columns: right - left };
    chosen = {
      part,
      pixels: range(top, bottom).flatMap((at) => range(at * map.columns + left, at * map.columns + right)),
    };
    attempt({}, error, () => showSpectrum(part, `, from row ${top} and column ${left}.`));
  }

  function showPick(pick) {
    paint(pick?.pixels);
    if (pick) attempt({}, error, () => showSpectrum(pick.part ?? { pixel: pick.pixels }, ", marked in white."));
  }

  const picture = viewer(signal, {
    onPick: ({ column, row: at }) => choose({ left: column, top: at, right: column + 1, bottom: at + 1 }),
    onBox: choose,
  });

  function paint(pixels) {
    const shown = pixels ? colours.map((each) => (each & 0xff000000) | ((each >> 1) & DIMMED)) : colours;
    pixels?.forEach((at) => (shown[at] = PICKED));
    picture.show(map, shown);
  }

  async function showBand(band) {
    const ofBand = Object.keys(band).length > 0;
    colours = coloursOf(ofBand ? await api.get(path, band) : map, ofBand);
    fill(legend, ofBand ? "Yellow is the most light in the band." : "Pixels of like colour have like spectra.");
    paint();
  }

  const picks = pickList(showPick);
  function addChosen() {
    if (!chosen) throw new api.ApiError("Click a pixel or drag a box on the map first.", 422);
    picks.add({ chemical: "", ...chosen }).focus();
  }
  async function findPurest({ count }) {
    const found = await api.get(`${path}/purest`, { count });
    picks.clear();
    found.picks.forEach(picks.add);
  }
  async function make({ name }) {
    if (!picks.values().length) throw new api.ApiError("Add some pixels, or find the purest, first.", 422);
    goTo(await api.post(`${path}/library`, { name, picks: picks.values() }));
  }

  const end = (label, name) => forms.numberField(label, name, { unit: "cm⁻¹" });
  const inLine = (act, button, ...fields) =>
    forms.form(null, act, h("div.inline", fields, forms.submit(button, "")), errorPlace());
  const name = forms.textField("Library name", "name", { required: true, value: `From ${library.name}`.slice(0, 200) });
  showBand({});
  attempt({}, error, () => showSpectrum({}, ", of the whole map."));
  return [
    heading(map.source, {
      back: [addressOf(library.id), words.nameOf(library)],
      about: `${words.grid(map)}. Click a pixel, or drag a box, to see its spectrum.`,
      record: library,
      actions: instrument.simulated && instrument.scanner && sceneButton(library, index),
    }),
    h(
      "div.mapped.imported",
      h(
        "section.card",
        picture.element,
        legend,
        reading(inLine(showBand, "Show the band", end("From", "low_cm1"), end("To", "high_cm1"))),
      ),
      card("Spectrum", chart, about, error, action("Add these pixels as a chemical", addChosen)),
      card(
        "A library from this map",
        inLine(findPurest, "Find the purest", forms.numberField("Substances", "count", { value: 3, required: true })),
        forms.form("Make the library", make, picks.element, name),
      ),
    ),
  ];
}
