// One Plotly chart as an element that follows its size and the theme, and frees its memory when it is removed.

import { h } from "./dom.js";
import { notice } from "./ui.js";

const CONFIG = {
  displaylogo: false,
  showSendToCloud: false,
  showTips: false,
  typesetMath: false,
  modeBarButtons: [["zoomIn2d", "zoomOut2d", "pan2d", "zoom2d", "resetScale2d"]],
};
const COLOURS = ["text", "muted", "line", "grid", "card", "accent", "band", "second", "good", "warn", "bad", "faint"];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];
const PIXELS_A_LETTER = 24; // of the chart's width, which leaves about a quarter of it to names
let loading;

/** Plotly reads tags in any text that it shows. */
export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const short = (text, most) => plain(text.length > most ? `${text.slice(0, most - 1)}…` : text);
export const SHIFT = "Raman shift (cm⁻¹)";

/** Lines differ in their dashes as well as their colour. */
export function lineStyle(colours, index) {
  const palette = [colours.accent, colours.second, colours.good, colours.muted, colours.bad, colours.text];
  return { color: palette[index % palette.length], dash: DASHES[index % DASHES.length], width: 1.6 };
}

/** An axis of names, by position, since Plotly would take a name such as "2024" for a number. */
export function namedAxis(names, width) {
  const most = Math.max(10, Math.floor(width / PIXELS_A_LETTER));
  return { tickvals: names.map((_, index) => index), ticktext: names.map((name) => short(name, most)) };
}

function loadPlotly() {
  return (loading ??= new Promise((onload, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("The plot could not be loaded. Reload the page when the service answers."));
    };
    document.head.append(h("script", { src: "page/plotly.min.js", onload, onerror }));
  }));
}

function themed(layout, colours, element) {
  const axis = ({ title, ...rest } = {}) => ({
    title: { text: title, standoff: 10, font: { size: 12 } },
    gridcolor: colours.grid,
    linecolor: colours.line,
    ticklabelstandoff: 5,
    zeroline: false,
    automargin: true,
    autorange: !rest.range,
    ...rest,
  });
  const axes = new Set(["xaxis", "yaxis", ...Object.keys(layout).filter((key) => /^[xy]axis/.test(key))]);
  return {
    width: element.clientWidth,
    height: element.clientHeight,
    margin: { l: 12, r: 12, t: 22, b: 12 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: getComputedStyle(element).fontFamily, size: 12, color: colours.muted },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", font: { color: colours.text }, traceorder: "normal" },
    hoverlabel: { bgcolor: colours.card, bordercolor: colours.line, font: { color: colours.text }, namelength: -1 },
    modebar: { bgcolor: colours.card, color: colours.muted, activecolor: colours.accent },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls the page
    uirevision: element.ariaLabel, // a zoom lasts while the chart shows the same kind of thing
    ...layout,
    ...Object.fromEntries([...axes].map((key) => [key, axis(layout[key])])),
  };
}

class Plot extends HTMLElement {
  #canvas = h("div");
  #sizes = new ResizeObserver(() => this.#soon());
  #figure;
  #due = false;

  /** `figure` takes the theme's colours and the width in pixels, and gives Plotly's `{ data, layout }`. */
  show(figure) {
    this.#figure = figure;
    this.#soon();
    return this;
  }

  connectedCallback() {
    this.replaceChildren(this.#canvas);
    this.#sizes.observe(this);
    addEventListener("theme", this.#draw);
  }

  disconnectedCallback() {
    this.#sizes.disconnect();
    removeEventListener("theme", this.#draw);
    window.Plotly?.purge(this.#canvas);
  }

  async #soon() {
    if (this.#due) return;
    this.#due = true;
    await loadPlotly().catch((error) => this.replaceChildren(notice("bad", error.message)));
    requestAnimationFrame(() => {
      this.#due = false;
      this.#draw();
    });
  }

  #draw = () => {
    if (!window.Plotly || !this.#figure || !this.clientWidth) return;
    const style = getComputedStyle(this);
    const colours = Object.fromEntries(COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
    const { data, layout } = this.#figure(colours, this.clientWidth);
    window.Plotly.react(this.#canvas, data, themed(layout, colours, this), CONFIG);
  };
}

customElements.define("fewphoton-plot", Plot);

export function plot(description, figure, height) {
  const element = h("fewphoton-plot", { role: "figure", "aria-label": description });
  if (height) element.style.height = `${height}px`;
  return figure ? element.show(figure) : element;
}
