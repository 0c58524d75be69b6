// The designs, and asking for a new one.

import { address, addressOf, go } from "../address.js";
import * as api from "../api.js";
import { h } from "../dom.js";
import * as forms from "../forms.js";
import {
  action,
  attempt,
  card,
  errorPlace,
  heading,
  hint,
  linkButton,
  linkTo,
  marks,
  row,
  stateTag,
  table,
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

function importer() {
  const error = errorPlace();
  const send = async () => {
    const body = new FormData();
    body.append("file", input.files[0]);
    input.value = "";
    go(addressOf((await api.post("/imports", body)).id));
  };
  const input = h("input", {
    type: "file",
    accept: ".fewphoton",
    hidden: true,
    onchange: () => attempt(button, error, send),
  });
  const button = h("button", { type: "button", onclick: () => input.click() }, "Import a design file");
  return h("div.action", input, button, error);
}

export async function designs() {
  const all = await api.list("/designs");
  const ticks = all.map(
    (design) =>
      design.status === "done" && h("input", { type: "checkbox", "aria-label": `Compare ${words.nameOf(design)}` }),
  );
  const done = (of) => (design) => (design.status === "done" ? of(design) : words.NONE);
  const layout = {
    "": (_, place) => ticks[place],
    Name: (design) => row(linkTo(design.id, words.nameOf(design)), marks(design)),
    Goal: (design) => words.GOALS[words.goalOf(design)],
    "#Masks": done((design) => design.n_masks),
    "#Exposure": done((design) => words.seconds(design.exposure_s)),
    "#Predicted": done((d) =>
      d.task === "quantify"
        ? `± ${words.share(d.predicted_fraction_sd)}`
        : `${words.chance(d.predicted_accuracy)} right`,
    ),
    State: stateTag,
    Made: (design) => h("time", words.when(design.created_at)),
  };
  const compare = action("Compare two", () => {
    const [a, b, ...others] = all.filter((_, place) => ticks[place].checked).map(({ id }) => id);
    if (!b || others.length) throw new api.ApiError("Tick exactly two designs.", 422);
    go(address("/designs/compare", { a, b }));
  });
  return [
    heading("Designs", {
      about: "A design is a set of masks: the bands that the instrument looks at to answer one question.",
      actions: [all.length > 1 && compare, importer(), linkButton("#/designs/new", "New design", "primary")],
    }),
    h("section.card.designs", table(all, layout, "None yet. Choose New design to make the first.")),
  ];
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

  async function begin({ goal, model_id, ...request }) {
    const model = await modelFor(goal === "quantify" ? goal : "identify", model_id, signal);
    const name = `${words.nameOf(model).slice(0, 160)}: ${goal === "spectrum" ? "with spectrum" : goal}`;
    go(
      addressOf(
        (
          await api.post("/designs", {
            model_id: model.id,
            name,
            beta: goal === "spectrum" ? SPECTRUM_BETA : 0,
            ...request,
          })
        ).id,
      ),
    );
  }

  const chosen = models.find(({ id }) => id === query.model) ?? models[0];
  const sure = forms.selectField("How sure", "target_accuracy", SURENESS, { value: 0.99 });
  const precise = forms.selectField("How precise", "precision", PRECISIONS, { value: 0.02 });
  const form = forms.form(
    "Design masks",
    begin,
    forms.selectField("Model", "model_id", words.named(models), { value: chosen.id }),
    forms.choices("What do you want to know?", "goal", GOALS, chosen.task),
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
  const fitToGoal = () => (precise.hidden = !(sure.hidden = form.elements.goal.value === "quantify"));
  form.addEventListener("change", fitToGoal);
  fitToGoal();
  return h("div.narrow", top, h("section.card", form));
}
