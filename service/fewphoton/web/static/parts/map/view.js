// A map as it is shown: its picture with the layers, the answer under the pointer, and its tables.

import * as api from "../../api.js";
import { fill, h, refresh } from "../../dom.js";
import * as forms from "../../forms.js";
import { card, errorPlace, hint, marks, notice, row, stateTag, table } from "../../ui.js";
import * as words from "../../words.js";
import { colourOf, layersOf, paint, STATES, VIRIDIS } from "./layers.js";
import { viewer } from "./viewer.js";

const MOST_PARTICLES = 200;
const MOST_AMOUNTS = 4;
const POINTING = "Point at a pixel for its answer.";

export const answerOf = ({ state, chemical }) => chemical || words.sentence(state);
const swatch = (colour) => {
  const element = h("i.swatch");
  element.style.background = colour;
  return element;
};

/** The middle of a pixel, or null where the map has no area. */
export const positionOf = (map, { row, column }) =>
  map.width_um && {
    x_um: map.x_um + ((column + 0.5) * map.width_um) / map.columns,
    y_um: map.y_um + ((row + 0.5) * map.height_um) / map.rows,
  };

/** One pixel's answer in words, and where it is. */
export async function describe(map, spot) {
  const pixel = await api.get(`${api.pathOf(map.id)}/pixels`, {
    offset: spot.row * map.columns + spot.column,
    limit: 1,
  });
  const [state, best, sure] = [
    STATES[pixel.state[0]],
    map.chemicals[pixel.best_match_index[0]],
    words.chance(pixel.confidence[0]),
  ];
  const amounts = pixel.amount
    .map(([amount], at) => [amount, `${map.chemicals[at]} ${amount.toFixed(2)} ± ${pixel.amount_sd[at][0].toFixed(2)}`])
    .sort(([one], [other]) => other - one)
    .slice(0, MOST_AMOUNTS);
  const [position, [value = null]] = [positionOf(map, spot), pixel.value];
  const where = position ? words.position(position.x_um, position.y_um) : `Row ${spot.row}, column ${spot.column}`;
  if (map.property) {
    const stated = value !== null && words.plusMinus(value, pixel.value_sd[0], map.unit);
    return {
      state,
      where,
      answer: stated || words.sentence(state),
      detail: state === "out_of_range" ? "out of range" : "",
    };
  }
  return {
    state,
    answer: state === "named" ? best : words.sentence(state),
    detail: amounts.length
      ? amounts.map(([, text]) => text).join(", ")
      : state === "unsure"
        ? `Best match ${best}, ${sure}`
        : `${sure} sure`,
    where,
  };
}

/** Runs `act` on the newest value that it was given, one at a time. */
function newest(act) {
  let [waiting, busy] = [null, false];
  return async (...value) => {
    waiting = value;
    if (busy) return;
    for (busy = true; waiting;) {
      const taken = waiting;
      waiting = null;
      await act(...taken);
    }
    busy = false;
  };
}

function sharesTable(map) {
  const layout = {
    Answer: (share) => h("span.key", swatch(colourOf(map, share)), answerOf(share)),
    "#Area": (share) => (share.share < 0.001 ? "<0.1%" : words.share(share.share)),
  };
  const spread =
    map.mean_value !== null &&
    `${map.property}: mean ${words.withUnit(map.mean_value, map.unit, 4)}, spread ${words.number(map.value_spread, 2)}.`;
  return [table(map.shares, layout, "Nothing yet."), spread && hint(spread)];
}

async function particlesTable(map, onPick) {
  const found = await api.get(`${api.pathOf(map.id)}/particles`, { limit: MOST_PARTICLES });
  const name = (one) => one.chemical || "Unknown";
  const more = (one) => (one.at_edge ? "+" : "");
  const pick = (one) => onPick({ row: Math.round(one.row), column: Math.round(one.column) });
  const layout = {
    Chemical: (one) =>
      h("button.link", { type: "button", title: "Mark its centre", onclick: () => pick(one) }, name(one)),
    ...(map.width_um
      ? {
          "#Across (µm)": (one) => words.number(one.diameter_um) + more(one),
          "#x (µm)": (one) => words.number(one.x_um, 4),
          "#y (µm)": (one) => words.number(one.y_um, 4),
        }
      : {
          "#Pixels": (one) => words.count(one.pixels) + more(one),
          "#Row": (one) => one.row.toFixed(1),
          "#Column": (one) => one.column.toFixed(1),
        }),
  };
  const listed = found.n_particles > MOST_PARTICLES ? `The largest ${MOST_PARTICLES} of ` : "";
  return [
    hint(`${listed}${words.some(found.n_particles, "particle")}. A plus marks one that reaches the edge.`),
    table(found.particles, layout),
  ];
}

/** `follow(map, signal)` shows a map until it ends. `onPick` and `onBox` get the map and the place. */
export function mapView(screenSignal, { onPick, onBox } = {}) {
  const [pointed, state, scale, chooser, error] = [
    h("p.pointed.hint", POINTING),
    row(),
    h("div.ramp"),
    h("span"),
    errorPlace(),
  ];
  const [shares, particles] = [h("div"), h("div.fields.reads")];
  let [map, layer, drawn] = [null, "names", ""];

  const hover = newest(async (spot) => {
    const pixel = spot && map.pictures > 0 && (await describe(map, spot).catch(() => null));
    fill(pointed, pixel ? [h("b", pixel.answer), ` ${pixel.detail} · ${pixel.where}`] : POINTING);
  });
  const picture = viewer(screenSignal, {
    onHover: hover,
    onPick: (spot) => (hover(spot), onPick?.(map, spot)),
    onBox: onBox && ((box) => (setBoxing(false), onBox(map, box))),
  });

  const redraw = newest(async () => {
    const [shown, wanted] = [map, `${map.id} ${map.pictures} ${map.status} ${layer}`];
    if (wanted === drawn) return;
    try {
      const has = shown.pictures > 0 || (!api.unfinished(shown) && shown.trips > 0);
      const { colours, ends } = has ? await paint(shown, layer, screenSignal) : {};
      picture.show(shown, colours);
      drawn = wanted;
      const ramp = h("i");
      ramp.style.background = `linear-gradient(90deg, ${VIRIDIS})`;
      fill(scale, ends && [ends[0], ramp, ends[1]]);
      fill(error, shown.error && notice("bad", shown.error));
    } catch (problem) {
      if (!screenSignal.aborted) fill(error, notice("bad", problem.message));
    }
  });

  const boxButton =
    onBox &&
    h(
      "button",
      { type: "button", "aria-pressed": "false", onclick: () => setBoxing(boxButton.ariaPressed !== "true") },
      "Draw a box",
    );
  function setBoxing(on) {
    boxButton.ariaPressed = String(on);
    picture.setBoxing(on);
  }
  const zoomButton = (text, label, factor) =>
    h("button", { type: "button", "aria-label": label, onclick: () => picture.zoomBy(factor) }, text);

  function show(now) {
    if (now.id !== map?.id) {
      if (!layersOf(now).some(([key]) => key === layer) || now.task !== map?.task) [[layer]] = layersOf(now);
      const onchange = ({ target }) => ((layer = target.value), redraw());
      fill(chooser, forms.select(layersOf(now), { "aria-label": "Layer", value: layer, onchange }));
      fill(particles, hint("They are listed when the map has ended."));
    }
    map = now;
    const spent = `${words.number(now.photons / (now.rows * now.columns))} photons counted a pixel${now.clock_s ? `, ${words.duration(now.clock_s)}` : ""}`;
    const bar = api.unfinished(now) && h("progress", { "aria-label": "Mapping", value: now.progress });
    refresh(state, stateTag(now), marks(now), h("span.hint", spent), bar);
    refresh(shares, sharesTable(now));
    redraw();
  }

  async function follow(first, signal) {
    const last = await api.follow(first, signal, show);
    if (!signal.aborted && last.trips) fill(particles, await particlesTable(last, picture.pick));
    return last;
  }

  const tools = h(
    "div.row.tools",
    zoomButton("−", "Zoom out", 0.5),
    zoomButton("+", "Zoom in", 2),
    zoomButton("Fit", "Show the whole map", 0),
    boxButton,
  );
  return {
    follow,
    picture: h(
      "section.card.picture.reads",
      h("header", row(chooser, scale), tools),
      state,
      error,
      picture.element,
      pointed,
    ),
    shares: card("Area shares", shares),
    particles: card("Particles", particles),
  };
}
