// The designs, and asking for a new one.

import { address, go, goTo } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { hiddenSwitch } from "../parts/catalogue.js";
import { rebuild } from "../parts/readiness.js";
import {
  action,
  attempt,
  card,
  heading,
  hint,
  linkButton,
  linkTo,
  marks,
  reading,
  row,
  stateTag,
  table,
  upload,
} from "../ui.js";
import * as words from "../words.js";

const SPECTRUM_BETA = -0.5;
const GOALS = [
  ["identify", words.GOALS.identify, "Which chemical is it? The fewest photons."],
  ["spectrum", "See the spectrum too", "Gives up some speed for a truer spectrum."],
  ["quantify", words.GOALS.quantify, "How much of each chemical is in it?"],
];
const SURENESS = [
  [0.95, "Right 95 times in 100"],
  [0.99, "Right 99 times in 100"],
  [0.999, "Right 999 times in 1,000"],
];
const PRECISIONS = [
  [0.05, "Fractions to ± 5%"],
  [0.02, "Fractions to ± 2%"],
  [0.01, "Fractions to ± 1%"],
];
const METHODS = [
  ["", "Most information"],
  ["paper", "The paper's recipe"],
  ["ob", "Optimal binary"],
  ["hadamard", "Hadamard"],
  ["raster", "Raster"],
  ["random", "Random"],
];

/** Worked out one design at a time, since each takes the service some seconds at first. */
function typicalTimes(signal) {
  let turn = Promise.resolve();
  return (design) => {
    if (design.typical || design.replaced_by) return words.typicalTime(design.typical);
    const cell = h("span", "…");
    const load = () => signal.aborted || api.get(`${api.pathOf(design.id)}/typical`, {}, signal);
    turn = turn
      .then(load)
      .catch(() => null)
      .then((typical) => fill(cell, words.typicalTime(typical)));
    return cell;
  };
}

export async function designs({ query, signal }) {
  const all = await api.list("/designs", { hidden: query.hidden });
  const ticks = all.map((design) => h("input", { type: "checkbox", "aria-label": `Compare ${words.nameOf(design)}` }));
  const done = (of) => (design, place) => (design.status === "done" ? of(design, place) : "");
  const updating = new Set(all.filter(api.unfinished).map((design) => design.rebuilt_from));
  const update = (design) => action("Bring it up to date", async () => goTo(await rebuild(design)));
  const isDue = (one) => one.status === "done" && one.outdated.length && !one.replaced_by && !updating.has(one.id);
  const layout = {
    "": done((_, place) => reading(ticks[place])),
    Name: (design) => row(linkTo(design.id, words.nameOf(design)), marks(design)),
    "Asked for": (design) => [words.questionOf(design), hint(words.sentence(words.askedOf(design)))],
    "#Typical time": done(typicalTimes(signal)),
    "#Masks": done((design) => design.n_masks),
    State: (design) => (isDue(design) ? update(design) : stateTag(design)),
    Made: (design) => [h("time", words.when(design.created_at)), hint(words.who(design))],
  };
  const compare = action("Compare two", () => {
    const [a, b, ...others] = all.filter((_, place) => ticks[place].checked).map(({ id }) => id);
    if (!b || others.length) throw new api.ApiError("Tick exactly two designs.", 422);
    go(address("/designs/compare", { a, b }));
  });
  const importer = upload("Import a design file", ".fewphoton", async (body) => goTo(await api.post("/imports", body)));
  return [
    heading("Designs", {
      about: "A design is a set of masks: the bands that the instrument looks at to answer one question.",
      actions: [all.length > 1 && reading(compare), importer, linkButton("#/designs/new", "New design", "primary")],
    }),
    h(
      "section.card.designs",
      table(all, layout, "None yet. Choose New design to make the first."),
      row(
        hint("The typical time to an answer is simulated, at the model's usual brightness."),
        hiddenSwitch("/designs", query),
      ),
    ),
  ];
}

/** Tick boxes for a model's chemicals. `chosen()` is null while all are ticked. */
function chemicalChoice() {
  const boxes = h("div.ticks");
  const all = () => [...boxes.querySelectorAll("input")];
  const setAll = (text, checked) => action(text, () => all().forEach((box) => (box.checked = checked)), "quiet");
  const element = forms.advanced(
    "Only some of the chemicals",
    hint("Fewer take fewer photons. Any other is then an unknown substance."),
    row(setAll("Tick all", true), setAll("Tick none", false)),
    boxes,
  );
  function chosen() {
    const ticked = all()
      .filter((box) => box.checked)
      .map((box) => box.value);
    if (all().length && !ticked.length) throw new api.ApiError("Tick at least one chemical.", 422);
    return ticked.length < all().length ? ticked : null;
  }
  const offer = ({ chemicals }) =>
    fill(
      boxes,
      chemicals.map((name) => forms.checkField(name, null, { value: name, checked: true })),
    );
  return { element, chosen, offer };
}

/** A model learns for one task. For the other, the same library is learned again with the same settings. */
async function modelFor(task, id, signal) {
  const model = await api.record(id);
  if (model.task === task) return model;
  const { library_id, name, photon_rate_hz, brightness_spread, allow_for, blanks, priors } = model;
  return api.finished(
    await api.post("/models", { task, library_id, name, photon_rate_hz, brightness_spread, allow_for, blanks, priors }),
    signal,
  );
}

export async function newDesign({ query, signal }) {
  const models = await api.list("/models", { status: "done" });
  const top = heading("New design", { back: ["#/designs", "Designs"] });
  if (!models.length) {
    return h(
      "div.narrow",
      top,
      card(
        "A design needs a model",
        hint("Open a library, and learn a model from it."),
        row(linkButton("#/libraries", "Go to Libraries", "primary")),
      ),
    );
  }

  async function begin({ goal = "predict", model_id, ...request }) {
    const [chemicals, run_settings] = [some.chosen(), { confidence: request.target_accuracy }];
    const model = await modelFor(goal === "spectrum" ? "identify" : goal, model_id, signal);
    const name = `${words.nameOf(model).slice(0, 160)}: ${goal === "spectrum" ? "with spectrum" : model.property.slice(0, 30) || goal}${chemicals ? `, ${words.some(chemicals.length, "chemical")}` : ""}`;
    goTo(
      await api.post("/designs", {
        model_id: model.id,
        name,
        beta: goal === "spectrum" ? SPECTRUM_BETA : 0,
        chemicals,
        run_settings,
        ...request,
      }),
    );
  }

  const chosen = models.find(({ id }) => id === query.model) ?? models[0];
  const some = chemicalChoice();
  const onchange = ({ target }) =>
    attempt({}, form.querySelector(":scope > .error"), async () => fitToModel(await api.record(target.value)));
  const [goals, ofValue] = [
    forms.choices("What do you want to know?", "goal", GOALS, chosen.task === "quantify" ? "quantify" : "identify"),
    h("div"),
  ];
  const sure = forms.selectField("How sure", "target_accuracy", SURENESS, { value: 0.99 });
  const precise = forms.selectField("How precise", "precision", PRECISIONS, { value: 0.02 });
  const form = forms.form(
    "Design masks",
    begin,
    forms.selectField("Model", "model_id", words.named(models), { value: chosen.id, onchange }),
    goals,
    ofValue,
    forms.pair(
      sure,
      precise,
      forms.numberField("How fast", "exposure_s", {
        unit: "ms at most",
        scale: 1e-3,
        placeholder: "As fast as it can be",
      }),
    ),
    forms.textField("Name", "name", { placeholder: "After the library and the goal" }),
    some.element,
    forms.advanced(
      "Advanced",
      forms.numberField("β", "beta", {
        inputmode: "text",
        help: `0 only identifies. Below 0 favours the spectrum (${SPECTRUM_BETA} for that goal above); above 0 favours fewer masks.`,
      }),
      forms.pair(
        forms.numberField("Masks", "n_masks", { unit: "at most" }),
        forms.selectField("Method", "method", METHODS),
        forms.numberField("Seed", "seed", { placeholder: "0" }),
      ),
    ),
  );
  function fitToGoal() {
    const quantifies = form.elements.goal.value === "quantify";
    [sure.hidden, precise.hidden] = [goals.hidden || quantifies, goals.hidden || !quantifies];
  }
  function fitToModel(model) {
    some.offer(model);
    ofValue.hidden = !(goals.hidden = some.element.hidden = Boolean(model.property));
    const best = model.property && words.withUnit(model.report.value_validation.error, model.unit, 2);
    const help = `One standard deviation. The calibration's own error is ${best}.`;
    fill(
      ofValue,
      best &&
        forms.numberField(`${model.property} to within`, "precision", {
          unit: model.unit,
          placeholder: "Choose for me",
          help,
        }),
    );
    fitToGoal();
  }
  form.addEventListener("change", fitToGoal);
  fitToModel(await api.record(chosen.id));
  return h("div.narrow", top, h("section.card", form));
}
