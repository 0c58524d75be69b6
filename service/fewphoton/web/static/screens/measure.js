// The home screen: one button, and the answer.

import { address, addressOf, again, remember } from "../address.js";
import * as api from "../api.js";
import { fill, h, refresh } from "../dom.js";
import * as forms from "../forms.js";
import { chosenDesign, designField, finishedDesigns, sampleLabels, trigger } from "../parts/bench.js";
import { readiness, toScreen } from "../parts/readiness.js";
import { resultView } from "../parts/result.js";
import { continuity, likeRun, runSettings } from "../parts/settings.js";
import { readyToMeasure, samplePicker } from "../parts/simulator.js";
import { alarmNotice, strip } from "../parts/strip.js";
import { everySoOften } from "../status.js";
import { attempt, card, errorPlace, heading, hint, link, linkButton, notice, progress, stack, table } from "../ui.js";
import * as words from "../words.js";
import { RUN_COLUMNS } from "./history.js";
import { start } from "./start.js";

const WAITING = "Waiting for the first result";
const RECENT = 8;

/** Continuous measuring is never out of sight. Then what the address names, and then the last result. */
async function workToShow(query) {
  const monitor = await api.newest("/monitors", { status: "running" });
  if (monitor) return monitor;
  if (query.show) return api.record(query.show);
  const last = !query.design && (await api.newest("/runs"));
  return last && last.status !== "waiting" ? api.record(last.monitor_id || last.id) : null;
}

export async function measure({ query, signal }) {
  const [designs, work, instrument] = await Promise.all([finishedDesigns(), workToShow(query), api.get("/instrument")]);
  const wanted = work && api.unfinished(work) ? work.design_id : query.design;
  const design = await chosenDesign(designs, wanted, localStorage.getItem("design"));
  if (!design) return start({ signal });

  if (design.status !== "done") {
    const about = `Choosing the bands that best ${design.property ? `show ${design.property}` : `tell the chemicals of “${words.nameOf(design)}” apart`}.`;
    return h(
      "div.start",
      heading("Nearly ready", { about, record: design }),
      progress(design, signal, "Designing the masks", again),
    );
  }
  if (design.id === query.design) localStorage.setItem("design", design.id);
  const model = await api.record(design.model_id);
  const picker = instrument.simulated && (await samplePicker(model));
  return [h("h1.unseen", "Measure"), workbench({ designs, design, model, instrument, picker }, work, signal)];
}

/** Of continuous measuring only the last result is listed, so that it does not push all others out. */
function recentResults(signal) {
  const place = h("div.recent");
  const { Time, Sample, Outcome, Answer } = RUN_COLUMNS;
  async function load() {
    const runs = await api.list("/runs", { limit: 50 });
    const listed = runs.filter(
      (run, at) => !run.monitor_id || runs.findIndex((one) => one.monitor_id === run.monitor_id) === at,
    );
    const by = listed.some(words.who) && { By: words.who };
    refresh(place, table(listed.slice(0, RECENT), { Time, Sample, Outcome, Answer, ...by }, "None yet."));
  }
  everySoOften(load, signal);
  return {
    element: card(["Recent results", link("#/history", "All in History")], place),
    load: () => load().catch(() => {}),
  };
}

function workbench({ designs, design, model, instrument, picker }, firstWork, screenSignal) {
  const [error, below, recent] = [errorPlace(), stack(), recentResults(screenSignal)];
  const running = firstWork?.id.startsWith("monitor") && api.unfinished(firstWork) ? firstWork : null;
  const [labels, settings, continuous] = [
    sampleLabels(),
    runSettings(design, model, running),
    continuity(model, running),
  ];
  const big = trigger("Measure", error, { accesskey: "m" });
  const view = resultView((run, changes) => attempt(big.button, error, () => measureAgain(run, changes)));
  const positions = instrument.scanner?.positions.map(({ name }) => [name, name]) ?? [];
  const fields = h(
    "fieldset.fields",
    settings.question,
    designField(designs, design, {
      onchange: ({ target }) => toScreen("/measure")(target.value),
      help: [`${words.GOALS[words.goalOf(design)]}. `, link(addressOf(design.id), "Details")],
    }),
    labels.element,
    positions.length > 0 && forms.selectField("Position", "position", [["", "As it stands"], ...positions]),
    continuous.element,
    settings.options,
  );
  const form = forms.form(null, measureNew, big.button, error, fields);
  let watching = new AbortController();

  async function measureNew({ sample, notes, position }) {
    const request = { design_id: design.id, sample, notes, position, ...settings.values() };
    const repeating = continuous.values();
    await begin(repeating ? "/monitors" : "/runs", { ...request, ...repeating }, labels.used);
  }

  function measureAgain(run, changes = {}) {
    if (!run.batch_id) return begin("/runs", { ...likeRun(run), ...changes });
    return begin(`${api.pathOf(run.batch_id)}/runs`, {
      index: run.batch_index,
      max_exposure_s: changes.max_exposure_s,
    });
  }

  async function begin(path, request, onStarted) {
    if (big.going) return;
    watching.abort();
    fill(below);
    view.starting(model);
    localStorage.setItem("design", design.id);
    remember(address("/measure", { design: design.id }));
    const work = await readyToMeasure(picker)
      .then(() => api.post(path, request))
      .catch((refusal) => (view.ready(model), Promise.reject(refusal)));
    onStarted?.();
    if (screenSignal.aborted) return;
    remember(address("/measure", { show: work.id }));
    watch(work);
  }

  async function watch(work, earlier) {
    watching = new AbortController();
    const [signal, repeats] = [AbortSignal.any([screenSignal, watching.signal]), work.id.startsWith("monitor")];
    big.set({ going: api.unfinished(work) ? work : null });
    fields.disabled = repeats && api.unfinished(work);
    try {
      const itsModel =
        work.design_id === design.id ? model : await api.record((await api.record(work.design_id)).model_id);
      await (repeats ? watchMonitor : watchRun)(work, itsModel, signal, earlier);
    } catch (problem) {
      fill(error, notice("bad", problem.message));
    }
    if (signal.aborted) return;
    big.set({ going: null });
    fields.disabled = false;
    recent.load();
  }

  async function watchRun(run, itsModel, signal, earlier) {
    await api.follow(run, signal, (now) => view.show(now, itsModel, earlier));
    if (signal.aborted) return;
    const saved = hint(`Saved ${words.whenAndWho(run)}`);
    fill(below, h("div.row.after", saved, linkButton(addressOf(run.id), "Record, report and export")));
  }

  async function watchMonitor(monitor, itsModel, signal, earlier) {
    const [state, alarm] = [h("span.hint", WAITING), stack()];
    const { chart, ended } = strip(monitor, itsModel, signal, {
      onRun: (run) => (view.show(run, itsModel, earlier), fill(state, `Last result ${words.when(run.created_at)}`)),
      onMonitor: (now) => refresh(alarm, alarmNotice(now)),
    });
    fill(below, alarm, card(["Results over time", state, link(addressOf(monitor.id), "The whole session")], chart));
    const last = await ended;
    if (signal.aborted) return;
    if (state.textContent === WAITING) view.ready(model);
    fill(state, "Stopped. ", state.textContent !== WAITING && state.textContent);
    if (last.error) fill(error, notice("bad", "Continuous measuring ended. ", last.error));
  }

  const notices = readiness(instrument, design, screenSignal, toScreen("/measure"), (blocked) => {
    big.set({ blocked });
    view.block(blocked);
  });
  view.ready(model);
  recent.load();
  if (firstWork) watch(firstWork, !api.unfinished(firstWork));
  const controls = h("div.controls", h("section.card", form), picker && card("Simulator", picker.element));
  return [notices, h("div.bench", controls, h("div.readout", view.verdict, view.details, below, recent.element))];
}
