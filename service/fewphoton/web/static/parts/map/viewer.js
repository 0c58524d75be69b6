// A map's picture on a canvas, which can be zoomed, moved and pointed at. Places are in the map's pixels.

import { h } from "../../dom.js";
import * as words from "../../words.js";

const CLICK_WITHIN = 4; // screen pixels
const FEWEST_ACROSS = 6; // of the map's pixels, at the closest
const BAR_SHARE = 0.25;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const within = (value, low, high) => Math.max(Math.min(value, high), low);

/** `onHover(spot)` and `onPick(spot)` get `{ column, row }` or null, and `onBox` gets `{ left, top, right, bottom }`. */
export function viewer(signal, { onHover = () => {}, onPick = () => {}, onBox } = {}) {
  const canvas = h("canvas", {
    tabindex: 0,
    role: "img",
    "aria-label": "The map. Arrow keys choose a pixel, and plus and minus zoom.",
  });
  const [image, bar, barText, marker] = [h("canvas"), h("i"), h("span"), h("div.marker", { hidden: true })];
  const frame = h("div.frame", canvas, marker);
  const element = h("div.viewer", frame, h("div.scale", bar, barText));
  let [map, zoom, corner, marked, drag, boxing] = [null, 1, [0, 0], null, null, false];

  const size = () => [map.columns, map.rows];
  const spans = () => size().map((side) => side / zoom);

  function draw() {
    if (!map || !canvas.clientWidth) return;
    corner = corner.map((at, axis) => within(at, 0, size()[axis] - spans()[axis]));
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    const pen = canvas.getContext("2d");
    pen.imageSmoothingEnabled = spans()[0] > canvas.width; // or specks would come and go
    pen.scale(canvas.width / spans()[0], canvas.height / spans()[1]);
    pen.drawImage(image, -corner[0], -corner[1]);

    marker.hidden = !marked;
    const percent = (length, axis) => `${(100 * length) / spans()[axis]}%`;
    if (marked) {
      const { left, top, right, bottom } = marked;
      Object.assign(marker.style, { left: percent(left - corner[0], 0), top: percent(top - corner[1], 1) });
      Object.assign(marker.style, { width: percent(right - left, 0), height: percent(bottom - top, 1) });
    }
    const across = (map.width_um ?? map.columns) / zoom;
    const power = 10 ** Math.floor(Math.log10(across * BAR_SHARE));
    const length = power * [5, 2, 1].find((step) => step * power <= across * BAR_SHARE * 1.001);
    bar.style.width = `${(length / across) * canvas.clientWidth}px`;
    barText.textContent = `${words.number(length)} ${map.width_um ? "µm" : length === 1 ? "pixel" : "pixels"}`;
  }

  function placeOf({ clientX, clientY }) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const shares = [(clientX - left) / width, (clientY - top) / height];
    return shares.map((share, axis) => corner[axis] + within(share, 0, 1) * spans()[axis]);
  }

  const spotAt = (place) => {
    const [column, row] = place.map((at, axis) => within(Math.floor(at), 0, size()[axis] - 1));
    return { column, row };
  };

  function pick(spot) {
    marked = { left: spot.column, top: spot.row, right: spot.column + 1, bottom: spot.row + 1 };
    draw();
    onPick(spot);
  }

  function zoomBy(factor, about = corner.map((at, axis) => at + spans()[axis] / 2)) {
    const before = zoom;
    zoom = within(zoom * factor, 1, Math.max(1, Math.max(...size()) / FEWEST_ACROSS));
    corner = corner.map((at, axis) => about[axis] - ((about[axis] - at) * before) / zoom);
    draw();
  }

  const on = (type, act) => canvas.addEventListener(type, (event) => map && act(event));
  on("wheel", (event) => {
    event.preventDefault();
    zoomBy(1.2 ** -Math.sign(event.deltaY), placeOf(event));
  });
  on("pointerdown", (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    // With the whole map in view there is nothing to move, so a drag draws a box.
    drag = { event, from: placeOf(event), isBox: onBox && (boxing || event.shiftKey || zoom === 1) };
  });
  on("pointermove", (event) => {
    const place = placeOf(event);
    if (!drag) return onHover(spotAt(place));
    drag.moved ||= Math.hypot(event.clientX - drag.event.clientX, event.clientY - drag.event.clientY) > CLICK_WITHIN;
    if (!drag.moved) return;
    if (drag.isBox) {
      const [one, other] = [drag.from, place].map(spotAt);
      const [left, right] = [one.column, other.column].sort((a, b) => a - b);
      const [top, bottom] = [one.row, other.row].sort((a, b) => a - b);
      marked = { left, top, right: right + 1, bottom: bottom + 1 };
    } else corner = corner.map((at, axis) => at + drag.from[axis] - place[axis]);
    draw();
  });
  on("pointerup", (event) => {
    if (drag && !drag.moved) pick(spotAt(placeOf(event)));
    else if (drag?.isBox) onBox(marked);
    drag = null;
  });
  on("pointercancel", () => (drag = null));
  on("pointerleave", () => onHover(null));
  on("keydown", (event) => {
    const step = ARROWS[event.key];
    if (step) {
      const from = marked ? [marked.left, marked.top] : corner.map((at, axis) => at + spans()[axis] / 2);
      const to = from.map((at, axis) => at + step[axis] * (event.shiftKey ? 10 : 1));
      corner = corner.map((at, axis) => within(at, to[axis] + 1 - spans()[axis], to[axis]));
      pick(spotAt(to));
    } else if (["+", "=", "-"].includes(event.key) && !event.ctrlKey && !event.metaKey)
      zoomBy(event.key === "-" ? 0.5 : 2);
    else return;
    event.preventDefault();
  });
  const watcher = new ResizeObserver(draw);
  watcher.observe(frame);
  addEventListener("theme", draw, { signal }); // paper has another width
  signal.addEventListener("abort", () => watcher.disconnect());

  function show(shown, colours) {
    if (shown.id !== map?.id) [zoom, corner, marked] = [1, [0, 0], null];
    map = shown;
    [image.width, image.height] = size();
    if (colours)
      image.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(colours.buffer), map.columns), 0, 0);
    element.style.setProperty("--aspect", map.width_um ? map.width_um / map.height_um : map.columns / map.rows);
    draw();
  }

  return { element, show, pick, zoomBy: (factor) => map && zoomBy(factor), setBoxing: (on) => (boxing = on) };
}
