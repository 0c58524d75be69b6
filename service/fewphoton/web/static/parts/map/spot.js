// What can be done at one spot of a map: measure it, or record it and so give it a name.

import { addressOf } from "../../address.js";
import * as api from "../../api.js";
import { fill, h } from "../../dom.js";
import * as forms from "../../forms.js";
import { action, card, hint, link, notice, row, stateTag } from "../../ui.js";
import { found } from "../answers.js";
import { describe, positionOf } from "./view.js";

const SCAN_PRECISION = 0.01;

async function measureAt(map, position, signal) {
  await api.endAlignment();
  const run = await api.finished(
    await api.post("/runs", { design_id: map.design_id, sample: map.sample, ...position }),
    signal,
  );
  return [row(stateTag(run), h("b", found(run))), hint(run.advice), link(addressOf(run.id), "The run's report")];
}

/** The spot's spectrum joins the map's library. Gives a design, made like the map's, for the new version. */
async function designWith(map, position, chemical, signal, tell) {
  const step = async (doing, path, body) =>
    api.finished(await api.post(path, body), signal, (now) => tell(`${doing}: ${Math.floor(100 * now.progress)}%`));
  await api.endAlignment();
  const scan = await step("Recording its spectrum", "/scans", {
    sample: chemical,
    precision: SCAN_PRECISION,
    ...position,
  });
  const { newest_id } = await api.record(map.library_id);
  await api.post(`${api.pathOf(newest_id)}/versions`, { add: [{ scan_id: scan.id, chemical }] });
  return step("Designing masks", `${api.pathOf(map.design_id)}/rebuild`, { add_chemicals: [chemical] });
}

/** `onDesign` gets the design that knows the spot. There is none where the scanner cannot hold the focus on a spot. */
export async function spotCard(map, spot, signal, onDesign) {
  const [pixel, position, outcome] = [
    await describe(map, spot),
    positionOf(map, spot),
    h("div.fields", { role: "status" }),
  ];
  const about = [h("p", h("b", pixel.answer), ` ${pixel.detail}`), hint(pixel.where)];
  if (map.external || !onDesign) return card("This spot", about);
  const add = async ({ chemical }) => {
    const design = await designWith(map, position, chemical, signal, (text) => fill(outcome, hint(text)));
    fill(outcome, notice("good", "It is in the library."));
    await onDesign(design);
  };
  const naming = forms.advanced(
    "Add it to the library",
    forms.form(
      "Record it and map again",
      add,
      forms.textField("Its name", "chemical", { required: true, help: "The sample must not have moved." }),
    ),
  );
  naming.open = pixel.state === "unknown";
  const measure = action("Measure here", async () => fill(outcome, await measureAt(map, position, signal)));
  return card("This spot", about, measure, !map.property && naming, outcome);
}
