// One batch: stepping through its samples, and its report, which is what is printed.

import { address, again } from "../address.js";
import * as api from "../api.js";
import { fill, h, refresh } from "../dom.js";
import * as forms from "../forms.js";
import { found } from "../parts/answers.js";
import { trigger } from "../parts/bench.js";
import { upkeep } from "../parts/catalogue.js";
import { readiness, toScreen } from "../parts/readiness.js";
import { backTo, sampleOf, timeOf } from "../parts/records.js";
import { resultView } from "../parts/result.js";
import { sampleList } from "../parts/samples.js";
import { readyToMeasure, samplePicker } from "../parts/simulator.js";
import { everySoOften } from "../status.js";
import * as ui from "../ui.js";
import * as words from "../words.js";
import { batchTag } from "./batches.js";

function tally(batch) {
  const verified = batch.samples.some((one) => one.expect);
  return ui.figures([
    ["Outcome", batchTag(batch)],
    ["Measured", `${batch.n_measured} of ${batch.n_samples}`],
    verified && ["Passed", batch.n_passed],
    verified && ["Failed", batch.n_failed],
    batch.n_undecided > 0 && ["Undecided", batch.n_undecided],
  ]);
}

const earlierTry = (run) =>
  ui.hint("Also tried: ", ui.linkTo(run.id, words.stateOf(run).word), run.verdict && `, ${found(run)}`);

function report(batch, choose) {
  const layout = {
    "#No.": (one) => one.index + 1,
    Sample: (one) => [sampleOf(one.run ?? one), one.notes && ui.hint(one.notes)],
    Expected: (one) => one.expect || words.NONE,
    Outcome: ({ state, run }) => ui.stateTag(state === "measured" ? run : { status: state }),
    Found: ({ run, other_runs }) => [run && found(run), other_runs.map(earlierTry)],
    Measured: ({ run }) =>
      run && [timeOf(run), ui.hint(words.who(run)), ui.hint(`Check: ${words.CHECKS[run.check_state].toLowerCase()}`)],
    "#": (one) =>
      h(
        "button.actions",
        { type: "button", "aria-label": `Choose ${one.sample}`, onclick: () => choose(one) },
        one.run ? "Again" : "Choose",
      ),
  };
  return ui.table(batch.samples, layout);
}

function adding(batch) {
  const list = sampleList();
  const add = async () => api.post(`${api.pathOf(batch.id)}/samples`, { samples: await list.samples() }).then(again);
  return h("section.card.actions", forms.advanced("Add samples", forms.form("Add them", add, list.element)));
}

/** The design that its next sample is measured with. One that is being brought up to date is waited for. */
async function designOf(batch, pendingId) {
  if (pendingId) return api.record(pendingId);
  const first = await api.record(batch.design_id);
  return first.replaced_by ? api.record(first.replaced_by) : first;
}

function stepping(first, { design, model, instrument, picker }, signal) {
  const [error, next, figures, rows] = [ui.errorPlace(), h("div.next", { role: "status" }), h("div"), h("div.report")];
  const [big, path] = [trigger("Measure", error, { accesskey: "m", autofocus: false }), api.pathOf(first.id)];
  const view = resultView((run, { max_exposure_s } = {}) =>
    ui.attempt(big.button, error, () => measure({ index: run.batch_index, max_exposure_s })),
  );
  const form = forms.form(
    null,
    async ({ sample, notes }) => measure({ notes, ...(sample ? { sample } : { index: upNext().index }) }),
    next,
    big.button,
    error,
    forms.textField("Or scan a name", "sample", { autofocus: true, help: "Enter measures that sample of the batch." }),
    forms.notesField("Notes", "notes"),
  );
  const { sample: scanned, notes } = form.elements;
  let [batch, chosen, blocked, drawn] = [first, null, false, ""];
  const upNext = () => batch.samples[chosen ?? batch.next_index];

  function showNext() {
    const one = upNext();
    const now = one && [
      ui.hint(`Sample ${one.index + 1} of ${batch.n_samples}`),
      h("strong", one.sample),
      one.expect && h("p", `Should be ${one.expect}`),
    ];
    refresh(
      next,
      now ?? [h("strong", "All are measured"), ui.hint("Choose Again in a row, or scan a name, to repeat one.")],
    );
    big.set({ blocked: blocked || !(one || scanned.value.trim()) });
  }

  function choose(one) {
    [chosen, scanned.value] = [one.index, ""];
    showNext();
    big.button.focus();
  }

  async function load() {
    batch = await api.get(path);
    const state = JSON.stringify(batch);
    if (state === drawn) return;
    drawn = state;
    refresh(figures, tally(batch));
    fill(rows, report(batch, choose));
    if (!big.going) showNext();
  }

  async function measure(step) {
    if (big.going) return;
    view.starting(model);
    view.verdict.scrollIntoView({ block: "nearest" });
    const run = await readyToMeasure(picker)
      .then(() => api.post(`${path}/runs`, step))
      .catch((refusal) => (view.ready(model), scanned.select(), Promise.reject(refusal)));
    [scanned.value, notes.value, chosen] = ["", "", run.batch_index];
    showNext();
    watch(run);
  }

  async function watch(run) {
    big.set({ going: run });
    const ended = await api.follow(run, signal, (now) => view.show(now, model));
    if (signal.aborted) return;
    if (ended.status === "done") chosen = null;
    await ui.attempt({}, error, load);
    big.set({ going: null });
    showNext();
    scanned.focus({ preventScroll: true });
  }

  scanned.addEventListener("input", showNext);
  view.ready(model);
  const notices = readiness(instrument, design, signal, toScreen(path), (now) => {
    blocked = now;
    view.block(now);
    showNext();
  });
  ui.attempt({}, error, load);
  everySoOften(load, signal);
  const going = first.samples.flatMap((one) => one.other_runs).find(api.unfinished);
  if (going) api.record(going.id).then(watch);
  const controls = h("div.controls.actions", h("section.card", form), picker && ui.card("Simulator", picker.element));
  return [
    h("div.stack.actions", notices),
    h(
      "div.bench.batch",
      controls,
      h(
        "div.readout",
        h("div.answer-place.actions", view.verdict),
        ui.card("Report", figures, rows),
        adding(first),
        upkeep(first, "#/batches", "this batch"),
      ),
    ),
  ];
}

export async function batch({ id, query, signal }) {
  const [shown, instrument] = await Promise.all([api.record(id), api.get("/instrument")]);
  const design = await designOf(shown, query.design);
  const { max_impurity } = shown.run_settings;
  const about = [
    `Made ${words.whenAndWho(shown)}`,
    max_impurity && ` · Impurity allowed: ${words.percent(max_impurity)}`,
    " · Design: ",
    ui.linkTo(design.id, words.nameOf(design)),
  ];
  const actions = [
    ui.linkButton(address("/history", { batch_id: id }), "Its runs"),
    ui.download("CSV", `/exports/batches/${id}`),
    ui.printButton(),
  ];
  const top = ui.heading(shown.name, { back: backTo("/batches", "Batches"), about, record: shown, actions });
  if (design.status !== "done") return [top, ui.progress(design, signal, "Designing the masks", again)];
  const model = await api.record(design.model_id);
  const picker = instrument.simulated && (await samplePicker(model));
  return [top, stepping(shown, { design, model, instrument, picker }, signal)];
}
