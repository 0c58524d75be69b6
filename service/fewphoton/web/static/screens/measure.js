// The home screen: one button, and the answer.

import { address, addressOf, again, go, remember } from "../address.js";
import * as api from "../api.js";
import { fill, h, icon } from "../dom.js";
import * as forms from "../forms.js";
import { viewOf } from "../parts/answers.js";
import { resultView } from "../parts/result.js";
import { samplePicker } from "../parts/simulator.js";
import { strip } from "../parts/strip.js";
import { action, attempt, card, errorPlace, heading, hint, link, linkButton, notice, progress, stack } from "../ui.js";
import * as words from "../words.js";
import { start } from "./start.js";

const MODES = [
  ["adaptive", "Adaptive: fewest photons"],
  ["sequential", "Repeat the masks until sure"],
  ["fixed", "Show the masks once"],
];
const WAITING = "Waiting for the first result";
const LEAST_CONFIDENCE = 0.95; // of those that a design can hand on to a run

/** Identifying, or verifying against one chemical. A limit on impurity is offered only for that. */
function expectation(model) {
  const limit = forms.numberField("Impurity allowed", "max_impurity", {
    unit: "%",
    scale: 0.01,
    help: "Left empty, it passes when it is identified. A tight limit takes longer.",
  });
  limit.hidden = true;
  const choices = [["", "Anything: identify it"], ...model.chemicals.map((name) => [name, name])];
  const oninput = (event) => (limit.hidden = !event.target.value);
  return [forms.selectField("It should be", "expect", choices, { oninput }), limit];
}

function settings(designs, design, model) {
  const onchange = (event) => go(address("/measure", { design: event.target.value }));
  const about = [`${words.GOALS[words.goalOf(design)]}. `, link(addressOf(design.id), "Details")];
  const sureness = [
    ["", "As designed"],
    [0.95, "95%"],
    [0.99, "99%"],
    [0.999, "99.9%"],
  ];
  return [
    viewOf(model).verifies && expectation(model),
    forms.selectField("Design", "design_id", words.named(designs), { value: design.id, onchange, help: about }),
    forms.textField("Sample name", "sample"),
    forms.notesField("Notes", "notes"),
    h(
      "div.continuous",
      forms.checkField("Continuous", "continuous"),
      forms.numberField("Every", "interval_s", { unit: "s", value: 1 }),
    ),
    forms.advanced(
      "Options",
      forms.selectField("Mode", "mode", MODES),
      forms.pair(
        forms.selectField("How sure", "confidence", sureness),
        forms.numberField("Time limit", "max_exposure_s", { unit: "s", placeholder: "10" }),
      ),
      forms.checkField("The sample is certainly one library chemical", "closed_set", {
        help: "Faster, but a blend or any other substance gets a wrong name.",
      }),
    ),
  ];
}

/** The run or monitor in the address, or else the one that is measuring now. */
async function workToShow(query) {
  if (query.show) return api.record(query.show);
  if (query.design) return null;
  const going = await Promise.all(
    ["/monitors", "/runs"].map((path) => api.list(path, { status: "running", limit: 1 })),
  );
  return going.flat().length ? api.record(going.flat()[0].id) : null;
}

export async function measure({ query, signal }) {
  const [designs, work, instrument] = await Promise.all([
    api.list("/designs", { status: "done" }),
    workToShow(query),
    api.get("/instrument"),
  ]);
  const wanted = work?.design_id ?? query.design;
  const usual = designs.find(({ id }) => id === localStorage.getItem("design")) ?? designs[0];
  const design = wanted ? (designs.find(({ id }) => id === wanted) ?? (await api.record(wanted))) : usual;
  if (!design) return start({ signal });

  if (design.status !== "done") {
    const about = `Choosing the bands that best tell the chemicals of “${words.nameOf(design)}” apart.`;
    return h(
      "div.start",
      heading("Nearly ready", { about, record: design }),
      progress(design, signal, "Designing the masks", again),
    );
  }
  localStorage.setItem("design", design.id);
  const model = await api.record(design.model_id);
  const picker = instrument.simulated && (await samplePicker(model));
  return [
    h("h1.unseen", "Measure"),
    workbench([...new Set([...designs, design])], design, model, picker, work, signal),
  ];
}

function workbench(designs, design, model, picker, firstWork, screenSignal) {
  const [button, error, below] = [
    h("button.primary.big", { type: "submit", accesskey: "m", autofocus: true }),
    errorPlace(),
    stack(),
  ];
  const view = resultView((changes) =>
    attempt(button, error, () => begin({ ...forms.valuesOf(form), continuous: false, ...changes })),
  );
  const form = forms.form(null, begin, button, error, settings(designs, design, model));
  let [going, watching] = [null, new AbortController()];

  // While it stops, the button is no longer the form's, so Enter in a field cannot end a measurement.
  function setGoing(work) {
    going = work;
    button.type = work ? "button" : "submit";
    button.classList.toggle("danger", Boolean(work));
    fill(button, icon(work ? "stop" : "play"), work ? "Stop" : "Measure");
  }

  async function begin({ continuous, interval_s, ...request }) {
    if (going) return;
    watching.abort();
    fill(below);
    view.starting(model);
    remember(address("/measure", { design: design.id }));
    request.confidence ??= Math.max(design.goal.target_accuracy, LEAST_CONFIDENCE);
    const send = async () => {
      await Promise.all([api.endAlignment(), picker?.placed?.()]);
      return continuous ? api.post("/monitors", { ...request, interval_s }) : api.post("/runs", request);
    };
    const work = await send().catch(refused);
    if (!work || screenSignal.aborted) return;
    remember(address("/measure", { show: work.id }));
    watch(work);
  }

  function refused(refusal) {
    view.ready(model);
    if (refusal.status !== 409 || !refusal.message.includes("/rebuild")) throw refusal;
    const rebuild = async () =>
      go(address("/measure", { design: (await api.post(`${api.pathOf(design.id)}/rebuild`)).id }));
    fill(
      error,
      notice(
        "warn",
        stack(
          "The instrument's channels have changed since this design was made.",
          action("Rebuild the design", rebuild),
        ),
      ),
    );
  }

  async function watch(work) {
    watching = new AbortController();
    const signal = AbortSignal.any([screenSignal, watching.signal]);
    setGoing(api.unfinished(work) ? work : null);
    try {
      await (work.id.startsWith("monitor") ? watchMonitor : watchRun)(work, signal);
    } catch (problem) {
      fill(error, notice("bad", problem.message));
    }
    if (!signal.aborted) setGoing(null);
  }

  async function watchRun(run, signal) {
    await api.follow(run, signal, (now) => view.show(now, model));
    if (signal.aborted) return;
    fill(
      below,
      h(
        "div.row.after",
        hint(`Saved ${words.when(run.created_at)}`),
        linkButton(addressOf(run.id), "Record, report and export"),
      ),
    );
  }

  async function watchMonitor(monitor, signal) {
    const state = h("span.hint", WAITING);
    const { chart, ended } = strip(monitor, model, signal, (run) => {
      view.show(run, model);
      fill(state, `Last result ${words.when(run.created_at)}`);
    });
    fill(
      below,
      card(
        ["Results over time", state, link(address("/history", { monitor_id: monitor.id }), "All in History")],
        chart,
      ),
    );
    const last = await ended;
    if (signal.aborted) return;
    if (state.textContent === WAITING) view.ready(model);
    fill(state, "Stopped. ", state.textContent !== WAITING && state.textContent);
    if (last.error) fill(error, notice("bad", "Continuous measuring ended. ", last.error));
  }

  button.addEventListener("click", (event) => {
    // The second click of a double click is not a wish to stop.
    if (going && event.detail < 2) attempt(button, error, () => api.cancel(going.id));
  });
  forms.keep(form, "measure", ["design_id", "closed_set"]);
  setGoing(null);
  view.ready(model);
  if (firstWork) watch(firstWork);
  const controls = h("div.controls", h("section.card", form), picker && card("Simulator", picker.element));
  return h("div.bench", controls, h("div.readout", view.verdict, view.details, below));
}
