// Choosing or dropping files of spectra, for a new library or to add to one.

import { goTo } from "../address.js";
import * as api from "../api.js";
import { fill, h, icon } from "../dom.js";
import * as forms from "../forms.js";
import { readsOnly } from "../session.js";
import { hint, notice, row, stack } from "../ui.js";
import * as words from "../words.js";

const MOST_NAMED = 3;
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

/** Each choice or drop, anywhere on the screen, adds to `files`, which maps paths to files. */
function dropArea(files, signal, onChange) {
  const chosen = h("p.chosen", { role: "status" });

  function add(pairs) {
    pairs.forEach((pair) => files.set(...pair));
    const names = [...files.keys()].slice(0, MOST_NAMED).map((path) => path.split("/").at(-1));
    const clear = h("button.quiet", { type: "button", onclick: () => (files.clear(), add([])) }, "Clear");
    fill(
      chosen,
      files.size > 0 && [
        `${words.some(files.size, "file")}: ${names.join(", ")}${files.size > MOST_NAMED ? ", …" : ""}`,
        clear,
      ],
    );
    onChange();
  }

  function chooser(text, attributes) {
    const onchange = () => {
      add([...input.files].map((file) => [file.webkitRelativePath || file.name, file]));
      input.value = ""; // so that a file can be chosen again once it is corrected
    };
    const input = h("input", { type: "file", hidden: true, onchange, ...attributes });
    return [input, h("button", { type: "button", onclick: () => input.click() }, text)];
  }

  async function drop(event) {
    area.classList.remove("over");
    const dropped = [...event.dataTransfer.items]
      .filter((item) => item.kind === "file")
      .map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
    if (!dropped.length) return;
    add((await Promise.all(dropped.map(([entry, file]) => (entry ? filesUnder(entry) : [[file.name, file]])))).flat());
    area.scrollIntoView({ block: "nearest" });
  }

  const area = h(
    "div.drop",
    icon("upload"),
    h("b", "Drop files or a folder here"),
    hint("Text, CSV, Excel, zip, MATLAB, NumPy, or a spectrometer's own files"),
    row(chooser("Choose files", { multiple: true }), chooser("Choose a folder", { webkitdirectory: true })),
    chosen,
  );
  const listeners = {
    drop,
    dragover: () => area.classList.add("over"),
    dragleave: () => area.classList.remove("over"),
  };
  if (!readsOnly()) Object.entries(listeners).forEach((each) => addEventListener(...each, { signal }));
  return area;
}

async function bodyOf(values, files) {
  const body = new FormData();
  Object.entries(values).forEach((entry) => body.append(...entry));
  for (const [path, file] of [...files].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))) {
    const changed = new api.ApiError(`${path} has changed since it was chosen. Choose it again.`, 422);
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => Promise.reject(changed));
    body.append("files", file, path);
  }
  return body;
}

/** With a `library`, the files go to its newest version. */
export function importForm(signal, library) {
  const [files, warning] = [new Map(), stack()];
  const name = !library && forms.textField("Library name", "name", { placeholder: "My library" });
  const unsaid = forms.advanced(
    "If the files do not say",
    forms.textField("Chemical", "label", {
      help: "For spectra that have no name. If all have the same name, it replaces that.",
    }),
    forms.pair(forms.selectField("Axis", "x_unit", UNITS), forms.numberField("Laser", "laser_nm", { unit: "nm" })),
    forms.numberField("Spectra in a row", "map_columns", { help: "For a map that states no positions." }),
    forms.checkField("They are Raman spectra", "is_raman", { help: "Even if the files say otherwise." }),
  );

  function onChange() {
    fill(warning);
    const [first = ""] = files.keys();
    const own = (files.size === 1 || first.includes("/")) && first.replace(/\/.*|(\.[a-z]\w{1,3}){1,2}$/i, "");
    if (name) form.elements.name.placeholder = (own || "My library").slice(0, 200);
  }

  function askFirst(refusal) {
    if (refusal.fields?.[0]?.field !== "only_usable") throw refusal;
    const anyway = forms.checkField("Keep them as they are", "anyway", {
      help: "They can be looked at, and not learned from.",
    });
    fill(warning, notice("warn", words.plainly(refusal.message)), anyway);
    unsaid.open = true;
    if (refusal.message.includes("laser_nm")) form.elements.laser_nm.focus();
  }

  async function send({ anyway, ...values }) {
    if (!files.size) throw new api.ApiError("Choose or drop the files first.", 422);
    const named = name ? { name: form.elements.name.placeholder } : {};
    const body = await bodyOf({ ...named, ...values, only_usable: !anyway }, files);
    const path = library ? `${api.pathOf((await api.record(library.id)).newest_id)}/files` : "/libraries";
    await api.post(path, body).then(goTo, askFirst);
  }

  const form = forms.form(
    library ? "Add to the library" : "Import",
    send,
    dropArea(files, signal, onChange),
    name,
    warning,
    unsaid,
  );
  return form;
}
