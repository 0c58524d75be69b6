// What the plots show. Each function gives a figure for `plot`.

import { SHIFT, lineStyle, namedAxis, plain } from "./plot.js";
import { maskNames, share, titleOf } from "./words.js";

const X_TITLES = { "cm-1": SHIFT, nm: "Wavelength (nm)", pixel: "Pixel" };
const MOST_SPECTRA = 13;
const PIXELS_FOR_TEXT = 44;
const line = (x, y, name, style, more) => ({ x, y, name, mode: "lines", line: style, ...more });
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);

function unitHeight(y) {
  const low = -largest(y.map((value) => -value));
  const span = largest(y) - low || 1;
  return y.map((value) => (value - low) / span);
}

/** A spectrum with two standard deviations either side, over references of `{ name, y }`. */
export const spectrum =
  ({ shift_cm1: x, spectrum_hz: y, spectrum_sd_hz: sd }, name, references = []) =>
  (colours) => {
    const edge = (sign) => y.map((value, channel) => value + 2 * sign * sd[channel]);
    const band = { fill: "tonexty", fillcolor: colours.band, hoverinfo: "skip", legendrank: 2 };
    const reference = (one, index) => line(x, one.y, plain(one.name), { ...lineStyle(colours, index + 1), width: 1.3 });
    return {
      data: [
        line(x, edge(-1), "", { width: 0 }, { showlegend: false, hoverinfo: "skip" }),
        line(x, edge(1), "Uncertainty (± 2 SD)", { width: 0 }, band),
        line(x, y, name, { color: colours.accent, width: 1.8 }, { legendrank: 1 }),
        ...references.map(reference),
      ],
      layout: {
        hovermode: "x unified",
        xaxis: { title: SHIFT, hoverformat: ".0f" },
        yaxis: { title: "Photons/s in a channel", hoverformat: ",.0f" },
      },
    };
  };

export const spectrumAndFit =
  ({ shift_cm1: x, spectrum_hz, fitted_hz }) =>
  (colours) => ({
    data: [
      line(x, spectrum_hz, "Recorded", lineStyle(colours, 0)),
      line(x, fitted_hz, "Fitted", lineStyle(colours, 1)),
    ],
    layout: { xaxis: { title: SHIFT }, yaxis: { title: "Photons/s in a channel" } },
  });

/** The count rate through each mask that a run has shown so far. */
export const maskRates = (exposures) => (colours) => {
  const totals = new Map();
  for (const { mask, counts, dwell_s } of exposures) {
    const [photons, time_s] = totals.get(mask) ?? [0, 0];
    totals.set(mask, [photons + counts, time_s + dwell_s]);
  }
  const shown = [...totals].sort(([a], [b]) => a - b);
  const bars = {
    type: "bar",
    x: shown.map(([mask]) => mask + 1),
    y: shown.map(([, [photons, time_s]]) => photons / time_s),
    marker: { color: colours.accent },
    hovertemplate: "Mask %{x}: %{y:,.0f} counts/s<extra></extra>",
  };
  const showticklabels = shown.length > 0;
  return {
    data: [bars],
    layout: {
      bargap: 0.5,
      xaxis: { title: "Mask", type: "category", showticklabels, showgrid: false },
      yaxis: { title: "Counts/s", rangemode: "tozero", showticklabels },
    },
  };
};

/** As many of a model's spectra as `stacked` has room for. */
export const firstSpectra = ({ spectra, shift_cm1: x }) =>
  spectra.slice(0, MOST_SPECTRA).map(({ chemical, spectrum_hz: y }) => ({ chemical, x, y }));

/** Spectra of `{ chemical, x, y }` one above the other, each at full height and named on the axis. */
export const stacked =
  (spectra, unit = "cm-1") =>
  (colours, width) => {
    const rows = spectra.toReversed();
    const style = { color: colours.accent, width: 1.2 };
    const trace = ({ chemical, x, y }, index) =>
      line(
        x,
        unitHeight(y).map((value) => index + 0.92 * value),
        plain(chemical),
        style,
        { hoverinfo: "x+name" },
      );
    return {
      data: rows.map(trace),
      layout: {
        showlegend: false,
        xaxis: { title: X_TITLES[unit], hoverformat: ".0f" },
        yaxis: {
          ...namedAxis(
            rows.map((one) => one.chemical),
            width,
          ),
          range: [-0.2, rows.length],
          fixedrange: true,
        },
      },
    };
  };

export const replicates = (spectra) => (colours) => ({
  data: spectra.map(({ index, x, y }, place) =>
    line(x, y, `No. ${index + 1}`, { ...lineStyle(colours, place), width: 1.1 }),
  ),
  layout: {
    showlegend: spectra.length > 1 && spectra.length <= 12,
    xaxis: { title: X_TITLES[spectra[0]?.x_unit] },
    yaxis: { title: "Intensity, as read" },
  },
});

/** A calibration's held-out predictions against the known values, about the line on which they would agree. */
export const predictedAgainstKnown = (model) => (colours) => {
  const { points, low, high } = model.report.value_validation;
  const markers = (outlier, name, marker) => {
    const some = points.filter((point) => point.outlier === outlier);
    const [x, y] = ["known", "predicted"].map((field) => some.map((point) => point[field]));
    return {
      x,
      y,
      name,
      marker,
      mode: "markers",
      text: some.map((point) => plain(point.sample)),
      hoverinfo: "text+x+y",
    };
  };
  return {
    data: [
      line(
        [low, high],
        [low, high],
        "Agreement",
        { color: colours.muted, dash: "dot", width: 1 },
        { hoverinfo: "skip" },
      ),
      markers(false, "Spectra", { color: colours.accent, size: 7, opacity: 0.7 }),
      markers(true, "Outliers", { color: colours.bad, size: 10, symbol: "x" }),
    ],
    layout: { xaxis: { title: plain(`Known ${titleOf(model)}`) }, yaxis: { title: "Predicted without that sample" } },
  };
};

/** The ranges of shift that a mask passes. */
function bandsOf(mask, x) {
  const edge = (channel) => ((x[channel - 1] ?? 2 * x[0] - x[1]) + (x[channel] ?? 2 * x.at(-1) - x.at(-2))) / 2;
  const starts = mask.flatMap((open, channel) => (open && !mask[channel - 1] ? [channel] : []));
  return starts.map((start) => [edge(start), edge([...mask, 0].indexOf(0, start))]);
}

export const maskOverSpectra = (mask, x, spectra) => (colours, width) => {
  const { data, layout } = stacked(spectra)(colours, width);
  const shade = {
    type: "rect",
    yref: "paper",
    y0: 0,
    y1: 1,
    fillcolor: colours.band,
    line: { width: 0 },
    layer: "below",
  };
  for (const trace of data) trace.line = { color: colours.text, width: 1 };
  return { data, layout: { ...layout, shapes: bandsOf(mask, x).map(([x0, x1]) => ({ ...shade, x0, x1 })) } };
};

export const masks = (design) => (colours) => {
  const names = maskNames(design);
  const colorscale = [
    [0, colours.faint],
    [1, colours.accent],
  ];
  const few = names.length <= 18;
  return {
    data: [
      {
        type: "heatmap",
        x: design.shift_cm1,
        y0: few ? 0 : 1,
        z: design.masks,
        zmin: 0,
        zmax: 1,
        colorscale,
        showscale: false,
        ygap: few ? 4 : names.length <= 64 ? 1 : 0,
        hoverinfo: "x",
      },
    ],
    layout: {
      xaxis: { title: SHIFT, showgrid: false, hoverformat: ".0f" },
      yaxis: {
        ...(few ? namedAxis(names, Infinity) : { title: "Mask" }),
        autorange: "reversed",
        showgrid: false,
        ticks: "",
        fixedrange: true,
      },
    },
  };
};

export const confusion = (cells, chemicals) => (colours, width) => {
  const place = new Map(chemicals.map((name, index) => [name, index]));
  const z = chemicals.map(() => chemicals.map(() => 0));
  for (const { chemical, answer, probability } of cells) z[place.get(chemical)][place.get(answer)] = probability;
  const label = ({ chemical, answer, probability }) => ({
    x: place.get(answer),
    y: place.get(chemical),
    text: String(Number((probability * 100).toFixed(1))),
    font: { size: chemicals.length > 10 ? 10 : 12, color: probability > 0.5 ? colours.card : colours.text },
    showarrow: false,
  });
  const small = width / chemicals.length >= PIXELS_FOR_TEXT;
  const axis = {
    ...(chemicals.length <= 40 ? namedAxis(chemicals, width) : { showticklabels: false }),
    showgrid: false,
    ticks: "",
  };
  const heatmap = {
    type: "heatmap",
    z,
    zmin: 0,
    zmax: 1,
    xgap: small ? 2 : 0,
    ygap: small ? 2 : 0,
    showscale: !small,
    colorbar: { thickness: 8, tickformat: ".0%", outlinewidth: 0 },
    hoverinfo: "text",
    colorscale: [
      [0, colours.faint],
      [1, colours.accent],
    ],
    text: z.map((row, i) => row.map((p, j) => `${plain(chemicals[i])} taken for ${plain(chemicals[j])}: ${share(p)}`)),
  };
  return {
    data: [heatmap],
    layout: {
      annotations: small ? cells.filter((cell) => cell.probability >= 0.0005).map(label) : [],
      xaxis: { ...axis, title: "Best match", tickangle: small ? -40 : -90 },
      yaxis: { ...axis, title: "True chemical", autorange: "reversed" },
    },
  };
};

export const accuracy = (points, planned_s) => (colours) => {
  const x = points.map((point) => point.exposure_s * 1e3);
  const trace = (field, name, style) =>
    line(
      x,
      points.map((point) => point[field]),
      name,
      style,
    );
  return {
    data: [
      trace("accuracy", "These masks", { color: colours.accent, width: 2.4 }),
      trace("random_accuracy", "As many random masks", lineStyle(colours, 1)),
      line(
        [planned_s * 1e3, planned_s * 1e3],
        [0, 1],
        "Planned exposure",
        { color: colours.muted, dash: "dot", width: 1 },
        { hoverinfo: "skip" },
      ),
    ],
    layout: {
      hovermode: "x unified",
      xaxis: { title: "Exposure (ms)", type: "log", dtick: 1, tickformat: ",~r", hoverformat: ",.3~r" },
      yaxis: { title: "Best match is right", tickformat: ".0%", hoverformat: ".1%", range: [0, 1.03] },
    },
  };
};
