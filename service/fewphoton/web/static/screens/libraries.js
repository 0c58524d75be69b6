// The libraries, and importing one from files.

import { addressOf, go } from "../address.js";
import * as api from "../api.js";
import { fill, h, icon } from "../dom.js";
import * as forms from "../forms.js";
import { action, card, columns, heading, hint, linkButton, linkTo, marks, row, table } from "../ui.js";
import * as words from "../words.js";

const UNITS = [
  ["", "As the files say"],
  ["cm-1", "Raman shift (cm⁻¹)"],
  ["nm", "Wavelength (nm)"],
  ["pixel", "Pixel"],
];

/** [path, file] pairs. The path matters, since a folder can name its chemical. */
async function filesUnder(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...settle) => entry.file(...settle))]];
  const [reader, found] = [entry.createReader(), []];
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length;) {
    found.push(...(await Promise.all(batch.map(filesUnder))).flat());
  }
  return found;
}

function importForm() {
  let files = [];
  const chosen = h("p.chosen", { role: "status" });

  function choose(pairs) {
    files = pairs.toSorted(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    const paths = files.map(([path]) => path);
    fill(
      chosen,
      paths.length > 0 &&
        `${words.some(paths.length, "file")}: ${paths
          .slice(0, 3)
          .map((path) => path.split("/").at(-1))
          .join(", ")}${paths.length > 3 ? ", …" : ""}`,
    );
    const named = paths.length === 1 || paths[0]?.includes("/");
    form.elements.name.placeholder = named
      ? paths[0].replace(/\/.*|(\.[a-z]\w{1,3}){1,2}$/i, "").slice(0, 200)
      : "My library";
  }

  function chooser(text, attributes) {
    const onchange = () => {
      choose([...input.files].map((file) => [file.webkitRelativePath || file.name, file]));
      input.value = ""; // so that a file can be chosen again once it is corrected
    };
    const input = h("input", { type: "file", hidden: true, onchange, ...attributes });
    return [input, h("button", { type: "button", onclick: () => input.click() }, text)];
  }

  async function ondrop(event) {
    area.classList.remove("over");
    const dropped = [...event.dataTransfer.items]
      .filter((item) => item.kind === "file")
      .map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
    choose(
      (await Promise.all(dropped.map(([entry, file]) => (entry ? filesUnder(entry) : [[file.name, file]])))).flat(),
    );
  }

  async function upload(values) {
    if (!files.length) throw new api.ApiError("Choose or drop the files first.", 422);
    const body = new FormData();
    for (const entry of Object.entries({ name: form.elements.name.placeholder || "My library", ...values }))
      body.append(...entry);
    for (const [path, file] of files) {
      await file
        .slice(0, 1)
        .arrayBuffer()
        .catch(() => {
          throw new api.ApiError(`${path} has changed since it was chosen. Choose it again.`, 422);
        });
      body.append("files", file, path);
    }
    go(addressOf((await api.post("/libraries", body)).id));
  }

  const area = h(
    "div.drop",
    { ondrop, ondragover: () => area.classList.add("over"), ondragleave: () => area.classList.remove("over") },
    icon("upload"),
    h("b", "Drop files or a folder here"),
    hint("CSV, text, Excel, JCAMP-DX, SPC, WDF, SPE, zip"),
    row(chooser("Choose files", { multiple: true }), chooser("Choose a folder", { webkitdirectory: true })),
    chosen,
  );
  const form = forms.form(
    "Import",
    upload,
    area,
    forms.textField("Library name", "name"),
    forms.advanced(
      "If the files do not say",
      forms.textField("Chemical", "label", { help: "For spectra that have no name." }),
      forms.pair(forms.selectField("Axis", "x_unit", UNITS), forms.numberField("Laser", "laser_nm", { unit: "nm" })),
    ),
  );
  return form;
}

export async function libraries() {
  const all = await api.list("/libraries");
  const replaced = new Set(all.map((library) => library.parent_id));
  const layout = {
    Name: (library) => row(linkTo(library.id, library.name), marks(library)),
    "#Version": (library) => library.version,
    "#Chemicals": (library) => words.count(library.n_chemicals),
    "#Spectra": (library) => words.count(library.n_spectra),
    Added: (library) => h("time", words.when(library.created_at)),
  };
  const demo = action("Add the synthetic demo", async () => go(addressOf((await api.post("/libraries/demo")).id)));
  return [
    heading("Libraries", {
      about: "Reference spectra of the chemicals that you want to tell apart.",
      actions: [demo, linkButton("#/scans/new", "Record a spectrum")],
    }),
    columns(
      "aside",
      card(
        "Your libraries",
        table(
          all.filter(({ id }) => !replaced.has(id)),
          layout,
          "None yet. Import your spectra to make the first.",
        ),
      ),
      card("Import spectra", importForm()),
    ),
  ];
}
