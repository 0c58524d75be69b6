// Continuous measuring: the results as they come, on a strip chart of fixed length.

import * as api from "../api.js";
import { lineStyle, namedAxis, plain, plot } from "../plot.js";
import { stateOf, when } from "../words.js";
import { fits, viewOf } from "./answers.js";

const LENGTH = 600;
const FETCHED_AGAIN = 100; // after a reload
const MOST_LINES = 6;
const MARKERS = {
  identified: ["circle", "good"],
  pass: ["circle", "good"],
  mixture: ["triangle-up", "accent"],
  unknown: ["diamond", "warn"],
  inconclusive: ["square-open", "muted"],
  undecided: ["square-open", "muted"],
  fail: ["square", "bad"],
  failed: ["x", "bad"],
};

function verdicts(points, colours, width) {
  const names = [...new Set(points.map((point) => point.name))].sort();
  const trace = (state) => {
    const own = points.filter((point) => point.state === state);
    const marker = { symbol: MARKERS[state][0], color: colours[MARKERS[state][1]], size: 8 };
    return {
      x: own.map((point) => point.time),
      y: own.map((point) => names.indexOf(point.name)),
      mode: "markers",
      marker,
      hoverinfo: "x+y",
    };
  };
  return {
    data: Object.keys(MARKERS).map(trace),
    layout: {
      showlegend: false,
      xaxis: { type: "date" },
      yaxis: { ...namedAxis(names, width), range: [names.length - 0.5, -0.5] },
    },
  };
}

function fractions(points, colours, chemicals) {
  const x = points.map((point) => point.time);
  const lines = chemicals.map((name, index) => ({ name, y: points.map((point) => point.fractions?.[index] ?? null) }));
  const peak = ({ y }) => Math.max(...y);
  const shown = lines.toSorted((a, b) => peak(b) - peak(a)).slice(0, MOST_LINES);
  const trace = ({ name, y }, index) => ({
    x,
    y,
    name: plain(name),
    mode: "lines+markers",
    marker: { size: 4, symbol: index },
    line: lineStyle(colours, index),
  });
  return {
    data: lines.filter((one) => shown.includes(one)).map(trace),
    layout: {
      showlegend: true,
      xaxis: { type: "date" },
      yaxis: { title: "Fraction", tickformat: ".0%", rangemode: "tozero" },
    },
  };
}

/** Gives the chart, and `ended`, which resolves with the monitor's last state. */
export function strip(monitor, model, signal, onRun) {
  const ofFractions = viewOf(model).overTime === "fractions";
  const chart = plot("Results over time", null, ofFractions ? 220 : 170);
  const [points, path] = [[], api.pathOf(monitor.id)];
  chart.className = "strip";
  let after, newest;

  function take(run) {
    after = run.id;
    if (run.status === "cancelled") return;
    const { state, word } = stateOf(run);
    const amounts = ofFractions && fits(run) ? run.abundances.map((part) => part.fraction) : null;
    const time = when(run.created_at) + new Date(run.created_at).toISOString().slice(19, 23);
    points.push({ time, state, name: (!run.outcome && run.chemical) || word, fractions: amounts });
    if (points.length > LENGTH) points.shift();
    chart.show((colours, width) =>
      ofFractions ? fractions(points, colours, model.chemicals) : verdicts(points, colours, width),
    );
    if (run.id === newest) newest = null;
    if (!newest) onRun(run); // earlier answers go on the chart, and are not shown as the verdict
  }

  async function watch() {
    const earlier = await api.list("/runs", { monitor_id: monitor.id, limit: FETCHED_AGAIN + 1 });
    after = earlier[FETCHED_AGAIN]?.id;
    newest = earlier.find(({ status }) => ["done", "failed"].includes(status))?.id;
    while (!signal.aborted) {
      const endedBefore = !api.unfinished(monitor);
      await api.stream(`${path}/runs/events`, { after }, signal, take);
      if (endedBefore || signal.aborted) break;
      monitor = await api.get(path).catch(() => monitor);
      if (api.unfinished(monitor)) await api.pause(1000);
    }
    return monitor;
  }

  return { chart, ended: watch() };
}
