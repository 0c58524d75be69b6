// A list of samples, typed, scanned or from a file. The service reads both alike.

import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { action, hint, stack, table, upload } from "../ui.js";
import * as words from "../words.js";

const read = async (body) => (await api.post("/batches/read", body)).samples;

/** `samples()` gives the file's, and then the typed ones. */
export function sampleList() {
  const preview = stack();
  let fromFile = [];
  function show(samples) {
    fromFile = samples;
    const layout = {
      Sample: (one) => one.sample,
      Expected: (one) => one.expect || words.NONE,
      Notes: (one) => one.notes,
    };
    const clear = action("Leave them out", () => show([]), "quiet");
    fill(
      preview,
      samples.length > 0 && [
        hint(`${words.some(samples.length, "sample")} from the file`),
        table(samples, layout),
        clear,
      ],
    );
  }
  const typed = forms.notesField("Samples", "samples", {
    rows: 8,
    maxlength: null,
    placeholder: "Vial 1, acetone\nVial 2, toluene",
    help: "One a line: its name, then a comma and the chemical that it should be, if you know. Type, scan or paste them.",
  });
  async function samples() {
    const [text, body] = [typed.querySelector("textarea").value, new FormData()];
    body.append("file", new File([text], "The list"));
    const all = [...fromFile, ...(text.trim() ? await read(body) : [])];
    if (!all.length) throw new api.ApiError("List the samples first.", 422);
    return all;
  }
  const chooser = upload("Read a CSV or Excel file", ".csv,.txt,.tsv,.xlsx", async (body) => show(await read(body)));
  return { element: h("div.fields", typed, chooser, preview), samples };
}
