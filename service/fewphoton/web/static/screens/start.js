// What Measure shows until there is a design: the way to a first result.

import { address, addressOf, go } from "../address.js";
import * as api from "../api.js";
import { h, icon } from "../dom.js";
import { action, card, hint, linkButton } from "../ui.js";

async function tryDemo(signal) {
  const library = await api.post("/libraries/demo");
  const model = await api.finished(await api.post("/models", { library_id: library.id, name: library.name }), signal);
  const design = await api.post("/designs", { model_id: model.id, name: library.name });
  if ((await api.get("/instrument")).simulated)
    await api.put("/instrument/sample", { library_id: library.id, chemical: library.chemicals[0] });
  go(address("/measure", { design: design.id }));
}

export async function start({ signal }) {
  const [library, model, design] = await Promise.all([
    api.newest("/libraries"),
    api.newest("/models", { status: "done" }),
    api.newest("/designs", { status: "running" }),
  ]);
  const steps = [
    [
      "Add a library",
      "Reference spectra of your chemicals, from files or from this instrument.",
      "#/libraries",
      "Add your spectra",
    ],
    [
      "Learn a model",
      "It checks the library, and finds look-alikes and bad spectra.",
      library && addressOf(library.id),
      "Open the library",
    ],
    [
      "Design masks",
      "Say what you want to know, how sure and how fast.",
      design ? addressOf(design.id) : "#/designs/new",
      design ? "See the progress" : "Design masks",
    ],
    ["Measure", "One button. It counts photons until the answer is sure."],
  ];
  const current = model ? 2 : library ? 1 : 0;
  const step = ([title, text, href, label], index) =>
    h(
      `li.${index < current ? "passed" : ""}`,
      { "aria-current": index === current && "step" },
      h("span.sign", index < current ? icon("check") : index + 1),
      h("div", h("h2", title), hint(text)),
      index === current && linkButton(href, label, "primary"),
    );
  return h(
    "div.start",
    h("h1", "Get your first result"),
    h(
      "p.lead",
      "This instrument looks only at the bands that tell your chemicals apart, so it needs to know them first.",
    ),
    h("ol.card.journey", steps.map(step)),
    card(
      ["No spectra at hand?", action("Try the demo", () => tryDemo(signal))],
      hint(
        "The demo sets up ten common solvents. Its spectra are synthetic: good for trying things out, not for analysis.",
      ),
    ),
  );
}
