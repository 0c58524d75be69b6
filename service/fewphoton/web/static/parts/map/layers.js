// A map's layers: fetched as raw numbers, and coloured.

import * as api from "../../api.js";
import * as words from "../../words.js";

// Okabe and Ito's colours, then some of Tol's: colour-blind people can tell them apart. Exported pictures have the same.
const COLOURS = "#e69f00 #56b4e9 #009e73 #f0e442 #0072b2 #d55e00 #cc79a7 #332288 #999933 #882255 #44aa99".split(" ");
const OTHERS = "#ddcc77";
export const STATES = ["named", "empty", "unknown", "unsure", "predicted", "out_of_range"];
const STATE_COLOURS = {
  empty: "#000000",
  unknown: "#ffffff",
  unsure: "#777777",
  predicted: COLOURS[2],
  out_of_range: COLOURS[0],
};
export const VIRIDIS = "#440154 #472d7b #3b528b #2c728e #21918c #28ae80 #5ec962 #addc30 #fde725".split(" ");
const UNSURE_TINT = 0.7; // of the way from grey to its best match, for a pixel that is all but sure
const TOP_SHARE = 0.999; // of the pixels, that a scale reaches
const SAMPLED = 20_000;

const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
export const packed = ([red, green, blue]) => (0xff000000 | (blue << 16) | (green << 8) | red) >>> 0;
const between = (from, to, share) => packed(from.map((value, at) => Math.round(value + (to[at] - value) * share)));
const steps = (count, at) => Uint32Array.from({ length: count }, (_, step) => at(step / (count - 1)));
const OF_STATE = STATES.map((name) => packed(rgb(STATE_COLOURS[name] ?? "#000000")));
const SCALE = steps(256, (share) => {
  const below = Math.min(Math.floor(share * (VIRIDIS.length - 1)), VIRIDIS.length - 2);
  return between(rgb(VIRIDIS[below]), rgb(VIRIDIS[below + 1]), share * (VIRIDIS.length - 1) - below);
});

/** One for each of the model's chemicals. Where there are too many, the commonest get their own. */
function chemicalColours({ chemicals, shares }) {
  const common = shares.map(({ chemical }) => chemical).filter(Boolean);
  const own = chemicals.filter(
    (name) => chemicals.length <= COLOURS.length || common.slice(0, COLOURS.length).includes(name),
  );
  return chemicals.map((name) => COLOURS[own.indexOf(name)] ?? OTHERS);
}

export const colourOf = (map, { state, chemical }) =>
  STATE_COLOURS[state] ?? chemicalColours(map)[map.chemicals.indexOf(chemical)];

/** [key, title] pairs. */
export const layersOf = ({ task, chemicals, property }) => [
  ...(property
    ? [
        ["value", property],
        ["value_sd", "Its standard deviation"],
      ]
    : []),
  ["names", { identify: "Names", quantify: "Main chemical", predict: "Where there is a value" }[task]],
  ...(task === "quantify" ? chemicals.map((name) => [`amount:${name}`, `Amount of ${name}`]) : []),
  ["brightness_hz", "Brightness"],
  ["confidence", "Confidence"],
];

function names(map, state, best, confidence) {
  const grey = rgb(STATE_COLOURS.unsure);
  const hues = chemicalColours(map).map(rgb);
  const sure = hues.map(packed);
  const tints = hues.map((hue) => steps(32, (share) => between(grey, hue, UNSURE_TINT * share)));
  const colours = new Uint32Array(state.length);
  for (let at = 0; at < colours.length; at++) {
    const [is, chemical] = [state[at], best[at]];
    colours[at] =
      is === 0 ? sure[chemical] : is === 3 && chemical >= 0 ? tints[chemical][(confidence[at] * 31) | 0] : OF_STATE[is];
  }
  return colours;
}

export function scaled(values, low, high) {
  const colours = new Uint32Array(values.length);
  const factor = 255 / (high - low || 1);
  for (let at = 0; at < colours.length; at++)
    colours[at] = SCALE[Math.max(Math.min((values[at] - low) * factor, 255), 0) | 0];
  return colours;
}

/** The lowest and the highest, but for a few pixels. */
function span(values) {
  const stride = Math.ceil(values.length / SAMPLED) | 1;
  const some = values.filter((value, at) => at % stride === 0 && !Number.isNaN(value)).sort();
  return [1 - TOP_SHARE, TOP_SHARE].map((share) => some[Math.floor(share * (some.length - 1))] ?? 0);
}

/** The layer's `colours`, and for one of numbers the `ends` of its scale in words. */
export async function paint(map, key, signal) {
  const layer = (name, chemical) => api.floats(`${api.pathOf(map.id)}/layers/${name}`, { chemical }, signal);
  if (key === "names")
    return {
      colours: names(
        map,
        ...(await Promise.all(["state", "best_match_index", "confidence"].map((name) => layer(name)))),
      ),
    };
  const values = await layer(...key.split(/:(.*)/s));
  if (key === "confidence") return { colours: scaled(values, 0.5, 1), ends: ["50% or less", "100%"] };
  const [low, high] = span(values);
  if (key.startsWith("value")) {
    const [state, colours] = [await layer("state"), scaled(values, low, high)];
    values.forEach((value, at) => Number.isNaN(value) && (colours[at] = OF_STATE[state[at]]));
    return { colours, ends: [words.number(low), words.withUnit(high, map.unit)] };
  }
  return {
    colours: scaled(values, 0, high),
    ends: ["0", key === "brightness_hz" ? `${words.number(high)} photons/s` : words.number(high, 2)],
  };
}
