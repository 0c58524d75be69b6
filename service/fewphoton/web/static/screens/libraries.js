// The libraries, and importing one from files.

import { goTo } from "../address.js";
import * as api from "../api.js";
import { h } from "../dom.js";
import { hiddenSwitch } from "../parts/catalogue.js";
import { importForm } from "../parts/importing.js";
import { action, card, columns, heading, linkButton, linkTo, marks, row, table } from "../ui.js";
import * as words from "../words.js";

export async function libraries({ query, signal }) {
  const all = await api.newestLibraries({ hidden: query.hidden });
  const layout = {
    Name: (library) => row(linkTo(library.id, library.name), marks(library)),
    "#Version": (library) => library.version,
    "#Chemicals": (library) => words.count(library.n_chemicals),
    "#Spectra": (library) => words.count(library.n_spectra),
    Added: (library) => h("time", words.when(library.created_at)),
  };
  const demo = action("Add the synthetic demo", async () => goTo(await api.post("/libraries/demo")));
  return [
    heading("Libraries", {
      about: "Reference spectra of the chemicals that you want to tell apart.",
      actions: [demo, linkButton("#/scans", "Recorded spectra"), linkButton("#/scans/new", "Record a spectrum")],
    }),
    columns(
      "aside",
      card(
        ["Your libraries", hiddenSwitch("/libraries", query)],
        table(all, layout, "None yet. Import your spectra to make the first."),
      ),
      card("Import spectra", importForm(signal)),
    ),
  ];
}
