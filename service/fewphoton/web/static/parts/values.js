// A library's known values: typed in, joined from a table, or taken from its labels.

import { goTo } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { action, card, hint, notice, stack, table, upload } from "../ui.js";
import * as words from "../words.js";

const change = async (library, path, body) => goTo(await api.post(`${api.pathOf(library.id)}/${path}`, body));
const naming = ({ name, unit } = {}) =>
  forms.pair(
    forms.textField("Property", "name", { required: true, value: name, readonly: Boolean(name) }),
    forms.textField("Unit", "unit", { value: unit }),
  );

/** Only what was changed is sent, so a label whose spectra differ keeps their values. */
async function typing(library, property) {
  const known = property && (await api.get(`${api.pathOf(library.id)}/values`, { property: property.name })).values;
  const rows = known ?? library.chemicals.map((chemical) => ({ chemical, value: null }));
  const fields = rows.map(({ chemical, value, differs }) =>
    h(
      "div.repeated",
      forms.numberField(chemical, "value", { value, inputmode: "text", placeholder: differs && "Differs" }),
    ),
  );
  function save({ name, unit = "" }) {
    const values = rows.flatMap(({ chemical }, place) => {
      const { value, defaultValue } = fields[place].querySelector("input");
      return value === defaultValue ? [] : [{ chemical, value: forms.valuesOf(fields[place]).value ?? null }];
    });
    if (!values.length && !property) throw new api.ApiError("Type a value first.", 422);
    return change(library, "versions", { properties: { name, unit, values } });
  }
  return forms.form("Save the values", save, naming(property), h("div.values", fields));
}

export function labelsQuestion(library) {
  if (!library.labels_may_be_values || library.newest_id !== library.id) return null;
  const take = (labels_as) => change(library, "versions", { labels_as });
  return notice(
    "warn",
    stack(
      h(
        "p",
        h("b", "The labels are all numbers. "),
        "Are they values, such as concentrations? Otherwise each is taken for a chemical.",
      ),
      forms.form("Yes, they are values", take, naming()),
    ),
  );
}

export function valuesCard(library) {
  const [editor, isNewest] = [stack(), library.newest_id === library.id];
  const edit = (text, property, look) =>
    isNewest && action(text, async () => fill(editor, await typing(library, property)), look);
  const layout = {
    Property: (one) => words.titleOf({ property: one.name, unit: one.unit }),
    Range: (one) => `${words.number(one.low, 4)} to ${words.number(one.high, 4)}`,
    "#Spectra": (one) => one.n_spectra,
    "#": (one) => edit("Edit", one, "quiet"),
  };
  const join = upload("Join a table by name", ".csv,.txt,.tsv,.xlsx", (body) => change(library, "values", body));
  const last = library.files.at(-1);
  return card(
    "Values",
    library.properties.length
      ? table(library.properties, layout)
      : hint("With known values, such as concentrations, a model can predict them."),
    last?.n_spectra === 0 && hint(`${last.name}: ${last.notes.join(" ")}`),
    isNewest && h("div.row", edit("Type values"), join),
    editor,
  );
}
