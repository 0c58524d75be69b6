// The batches, and listing the samples of a new one.

import { address, goTo, remember } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { viewOf } from "../parts/answers.js";
import { chosenDesign, designField, finishedDesigns } from "../parts/bench.js";
import { hiddenSwitch } from "../parts/catalogue.js";
import { recordList } from "../parts/records.js";
import { sampleList } from "../parts/samples.js";
import { chemicalChoices, impurityField } from "../parts/settings.js";
import { attempt, card, heading, hint, linkButton, linkTo, marks, row, stateTag } from "../ui.js";
import * as words from "../words.js";

export const batchTag = (batch) =>
  stateTag({ status: batch.outcome || (batch.next_index === null ? "measured" : "pending") });

const LAYOUT = {
  Name: (batch) => row(linkTo(batch.id, batch.name), marks(batch)),
  Outcome: batchTag,
  "#Measured": (batch) => `${batch.n_measured} of ${batch.n_samples}`,
  "#Passed": (batch) => batch.n_passed,
  "#Failed": (batch) => batch.n_failed,
  Made: (batch) => h("time", words.when(batch.created_at)),
};

export async function batches({ query, signal }) {
  const fields = forms.textField("Search", "search", { type: "search", value: query.search, placeholder: "Its name" });
  return [
    heading("Batches", {
      about: "A batch is a list of samples. You measure them one by one, and get one report.",
      actions: [hiddenSwitch("/batches", query), linkButton("#/batches/new", "New batch", "primary")],
    }),
    await recordList({ path: "/batches", query, signal, fields, layout: LAYOUT, noun: ["batch", "batches"] }),
  ];
}

export async function newBatch({ query }) {
  const designs = await finishedDesigns();
  const design = await chosenDesign(designs, query.design, localStorage.getItem("design"));
  const top = heading("New batch", { back: ["#/batches", "Batches"] });
  if (!design)
    return h(
      "div.narrow",
      top,
      card("A batch needs a design", row(linkButton("#/measure", "Make a design", "primary"))),
    );

  const [list, question] = [sampleList(), h("div.fields")];
  async function offer(designId) {
    const { model_id, run_settings: own } = await api.record(designId);
    const model = await api.record(model_id);
    const usual = chemicalChoices(model, own.expect ? `As the design has it: ${own.expect}` : "Anything: identify it");
    fill(
      question,
      viewOf(model).verifies && [
        forms.selectField("Unless the list says, a sample should be", "expect", usual),
        impurityField(own.max_impurity),
      ],
    );
  }
  function onchange({ target }) {
    remember(address("/batches/new", { design: target.value }));
    attempt({}, form.querySelector(":scope > .error"), () => offer(target.value));
  }
  async function make({ name, design_id, expect, max_impurity }) {
    const request = { name, design_id, run_settings: { expect, max_impurity }, samples: await list.samples() };
    goTo(await api.post("/batches", request));
  }
  const form = forms.form(
    "Make the batch",
    make,
    forms.textField("Batch name", "name", { placeholder: "After today's date", autofocus: true }),
    designField(designs, design, { onchange }),
    list.element,
    question,
    hint("Everything else is as in the design's run settings."),
  );
  await offer(design.id);
  return h("div.narrow", top, h("section.card", form));
}
