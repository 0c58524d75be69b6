// Continuous measuring: the results over time, as they come or for a whole session.

import * as api from "../api.js";
import { h } from "../dom.js";
import { lineStyle, namedAxis, plain, plot } from "../plot.js";
import { notice } from "../ui.js";
import * as words from "../words.js";
import { fits, viewOf } from "./answers.js";

const LENGTH = 600;
const PAGE = 1000;
const MOST_DRAWN = 2000;
const MOST_LINES = 6;
const FRACTION_AXIS = { title: "Fraction", tickformat: ".0%", rangemode: "tozero" };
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

/** Of each stretch of a long session: one result of each kind, and each line's highest and lowest. */
function thinned(points, lines) {
  const [size, kept] = [Math.ceil(points.length / MOST_DRAWN), new Set()];
  for (let start = 0; start < points.length; start += size) {
    const stretch = points.slice(start, start + size);
    new Map(stretch.map((point) => [[point.state, point.name, point.alarm].join(), point])).forEach((point) =>
      kept.add(point),
    );
    for (const line of lines) {
      const ranked = stretch.filter((point) => point.numbers).sort((a, b) => a.numbers[line] - b.numbers[line]);
      kept.add(ranked[0]).add(ranked.at(-1));
    }
  }
  return points.filter((point) => kept.has(point));
}

function markers(points, y, name, [symbol, colour], colours) {
  const marker = { symbol, color: colours[colour], size: name === "Alarm" ? 14 : 8 };
  return { x: points.map((point) => point.time), y: points.map(y), name, mode: "markers", marker, hoverinfo: "x+name" };
}

/** A series for each state that occurs, and a ring around each alarm. */
function states(points, y, colours) {
  const ofState = ([state, look]) =>
    markers(
      points.filter((point) => point.state === state),
      y,
      words.stateOf({ status: state }).word,
      look,
      colours,
    );
  const alarms = markers(
    points.filter((point) => point.alarm),
    y,
    "Alarm",
    ["circle-open", "bad"],
    colours,
  );
  return [...Object.entries(MARKERS).map(ofState), alarms].filter((series) => series.x.length);
}

function verdicts(all, colours, width) {
  const points = thinned(all, []);
  const names = [...new Set(points.map((point) => point.name))].sort();
  return {
    data: states(points, (point) => names.indexOf(point.name), colours),
    layout: {
      showlegend: true,
      xaxis: { type: "date" },
      yaxis: { ...namedAxis(names, width), range: [names.length - 0.5, -0.5] },
    },
  };
}

/** A line for each of the largest fractions, or for the value. */
function numbers(all, colours, model, limits) {
  const chemicals = model.property ? [model.property] : model.chemicals;
  const limited = (index) => limits.filter(({ chemical }) => !chemical || chemical === chemicals[index]);
  const rank = chemicals.map((_, index) =>
    all.reduce((most, point) => Math.max(most, point.numbers?.[index] ?? 0), limited(index).length),
  );
  const shown = [...chemicals.keys()]
    .sort((a, b) => rank[b] - rank[a])
    .slice(0, MOST_LINES)
    .sort((a, b) => a - b);
  const points = thinned(all, shown);
  const line = (index, place) => ({
    x: points.map((point) => point.time),
    y: points.map((point) => point.numbers?.[index] ?? null),
    name: plain(chemicals[index]),
    mode: "lines+markers",
    marker: { size: 4, symbol: place },
    line: lineStyle(colours, place),
    ...(model.property && {
      error_y: { array: points.map((point) => point.sd), thickness: 1, width: 0, color: colours.band },
    }),
  });
  const bounds = (index, place) =>
    limited(index)
      .flatMap(({ at_least, at_most }) => [at_least, at_most].filter((bound) => bound !== null))
      .map((y) => ({
        type: "line",
        xref: "paper",
        x0: 0,
        x1: 1,
        y0: y,
        y1: y,
        line: { ...lineStyle(colours, place), dash: "dot", width: 1 },
      }));
  // A result without numbers would otherwise be only a gap.
  const marked = states(
    points.filter((point) => !point.numbers || point.alarm),
    () => 0.96,
    colours,
  );
  return {
    data: [...shown.map(line), ...marked.map((series) => ({ ...series, yaxis: "y2" }))],
    layout: {
      showlegend: true,
      shapes: shown.flatMap(bounds),
      xaxis: { type: "date" },
      yaxis: { ...(model.property ? { title: plain(words.titleOf(model)) } : FRACTION_AXIS), domain: [0, 0.86] },
      yaxis2: { range: [0, 2], domain: [0.88, 1], visible: false },
    },
  };
}

export function alarmNotice({ alarm, n_alarms, last_alarm, last_alarm_at, n_runs }) {
  if (!last_alarm) return null;
  const tally = n_alarms ? ` It was raised by ${words.count(n_alarms)} of ${words.some(n_runs, "result")}.` : "";
  return notice(
    alarm ? "bad" : "warn",
    h("b", alarm ? "Alarm. " : `An alarm at ${words.when(last_alarm_at)}. `),
    last_alarm,
    tally,
  );
}

/** Gives the chart, and `ended`, which resolves with the monitor's last state. `whole` keeps every result. */
export function strip(monitor, model, signal, { onRun, onMonitor, whole }) {
  const ofNumbers = viewOf(model).overTime !== "verdicts";
  const chart = plot("Results over time", null, whole ? 420 : ofNumbers ? 240 : 190);
  const [points, path] = [[], api.pathOf(monitor.id)];
  chart.className = "strip";
  let after;

  function take(run) {
    after = run.id;
    if (run.status === "cancelled") return;
    const { state, word } = words.stateOf(run);
    const amounts =
      ofNumbers && fits(run) && run.verdict === "quantified" ? run.abundances.map((part) => part.fraction) : null;
    const time = words.when(run.created_at) + new Date(run.created_at).toISOString().slice(19, 23);
    points.push({
      time,
      state,
      name: (!run.outcome && run.chemical) || word,
      numbers: run.value === null ? amounts : [run.value],
      sd: run.value_sd,
      alarm: Boolean(run.alarm),
    });
    if (!whole && points.length > LENGTH) points.shift();
    chart.show((colours, width) =>
      ofNumbers ? numbers(points, colours, model, monitor.limits) : verdicts(points, colours, width),
    );
  }

  /** Earlier answers go on the chart, and only the last is shown as the verdict. */
  async function catchUp() {
    if (!whole) after = (await api.list("/runs", { monitor_id: monitor.id, limit: LENGTH + 1 }))[LENGTH]?.id;
    let [page, last] = [];
    do {
      page = await api.list(`${path}/runs`, { after, limit: PAGE });
      page.forEach(take);
      last = page.findLast(({ status }) => status !== "cancelled") ?? last;
    } while (page.length === PAGE && !signal.aborted);
    const run = last && onRun && (await api.record(last.id));
    if (run && !signal.aborted) onRun(run);
  }

  async function watch() {
    const ended = api.follow(monitor, signal, (now) => onMonitor((monitor = now)));
    await catchUp();
    for (let over = false; !over && !signal.aborted;) {
      over = !api.unfinished(monitor);
      await api.stream(`${path}/runs/events`, { after }, signal, (run) => {
        take(run);
        if (run.status !== "cancelled") onRun?.(run);
      });
      if (!over) await Promise.race([ended, api.pause(1000)]);
    }
    return monitor;
  }

  return { chart, ended: watch() };
}
