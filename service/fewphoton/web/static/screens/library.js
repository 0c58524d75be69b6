// One library: its spectra, its labels, how its files were read, and its models.

import { address, addressOf, goTo } from "../address.js";
import * as api from "../api.js";
import { h } from "../dom.js";
import * as figure from "../figures.js";
import * as forms from "../forms.js";
import { upkeep } from "../parts/catalogue.js";
import { importForm } from "../parts/importing.js";
import { labelsQuestion, valuesCard } from "../parts/values.js";
import { plot } from "../plot.js";
import {
  action,
  card,
  columns,
  heading,
  hint,
  later,
  link,
  linkButton,
  linkTo,
  marks,
  notice,
  row,
  stack,
  stateTag,
  table,
} from "../ui.js";
import * as words from "../words.js";
import { importedMap } from "./imported.js";

const MOST_STACKED = 16;
const PAGE = 40;
const MANY_LABELS = 10; // with values, so many are likelier samples than chemicals

const spectraOf = async (library, query) => (await api.get(`${api.pathOf(library.id)}/spectra`, query)).spectra;

async function overview(library) {
  const names = library.replicates.slice(0, MOST_STACKED).map(({ chemical }) => chemical);
  const spectra = (await Promise.all(names.map((chemical) => spectraOf(library, { chemical, limit: 1 })))).flat();
  const which = names.length < library.replicates.length ? `the first ${names.length} labels` : "each label";
  return [
    plot("The library's spectra", figure.stacked(spectra, spectra[0].x_unit), Math.max(280, 70 + 36 * names.length)),
    hint(`One spectrum of ${which}, at full height. Choose a label to see all of its spectra as they were read.`),
  ];
}

/** A form around a table of labels. `items` are `{ label, target }`, where the target is what a relabelling names. */
function corrections(library, items, layout) {
  if (library.newest_id !== library.id)
    return table(
      items,
      layout(
        ({ label }) => label,
        () => "",
      ),
    );
  const inputs = items.map(({ label, title }) =>
    forms.input({ value: label, required: true, "aria-label": `Label of ${title}` }),
  );
  const drops = items.map(({ title }) => h("input", { type: "checkbox", "aria-label": `Remove ${title}` }));
  const save = async () => {
    const relabel = items.flatMap(({ label, target }, place) =>
      inputs[place].value.trim() === label ? [] : [{ ...target, to: inputs[place].value }],
    );
    const drop = items.filter((_, place) => drops[place].checked).map(({ target }) => target.index);
    if (!relabel.length && !drop.length) throw new api.ApiError("Nothing is changed yet. Edit a label first.", 422);
    goTo(await api.post(`${api.pathOf(library.id)}/versions`, { relabel, drop }));
  };
  const columnsOf = layout(
    (_, place) => inputs[place],
    (_, place) => drops[place],
  );
  return forms.form("Save as a new version", save, table(items, columnsOf));
}

function labels(library) {
  const items = library.replicates.map(({ chemical, n_spectra }) => ({
    label: chemical,
    title: chemical,
    target: { chemical },
    n_spectra,
  }));
  const spectra = ({ label, n_spectra }) =>
    link(
      addressOf(library.id, { chemical: label }),
      words.some(n_spectra, "spectrum", "spectra"),
      library.blanks.includes(label) && " (blank)",
    );
  return card(
    "Labels",
    hint("Two rows with one label become one chemical."),
    corrections(library, items, (input) => ({ Label: input, "#Spectra": spectra })),
  );
}

async function oneChemical(library, chemical, offset) {
  const spectra = await spectraOf(library, { chemical, offset, limit: PAGE });
  const items = spectra.map(({ index, chemical: label, source }) => ({
    label,
    title: `spectrum ${index + 1}`,
    target: { index },
    source,
  }));
  const layout = (input, drop) => ({
    "#No.": ({ target }) => target.index + 1,
    From: ({ source }) => source,
    Label: input,
    Remove: drop,
  });
  const total = library.replicates.find((one) => one.chemical === chemical)?.n_spectra;
  const more =
    offset + PAGE < total && link(addressOf(library.id, { chemical, offset: offset + PAGE }), "Next spectra");
  return card(
    [chemical, more, link(addressOf(library.id), "All chemicals")],
    plot(`Spectra of ${chemical}`, figure.replicates(spectra)),
    corrections(library, items, layout),
  );
}

function files(library) {
  const layout = {
    File: (file) => file.name,
    "Read as": (file) =>
      h(
        "details",
        { open: library.files.length <= 3 },
        h("summary", file.format),
        file.says && hint(`It says: ${file.says}`),
        file.notes.map((note) => hint(words.plainly(note))),
      ),
    "#Spectra": (file) => file.n_spectra,
  };
  return library.files.length > 0 && card("How the files were read", table(library.files, layout));
}

function learning(library, models) {
  const learn = async ({ fluorescence, drift, ...options }) => {
    const allow_for = [fluorescence && "fluorescence", drift && "drift"].filter(Boolean);
    goTo(
      await api.post("/models", {
        library_id: library.id,
        name: words.nameOf(library).slice(0, 200),
        allow_for,
        task: options.property ? "predict" : "identify",
        ...options,
      }),
    );
  };
  const aims = library.properties.map(({ name }) => [name, `Predict ${name}`]);
  const isCalibration = aims.length > 0 && (library.n_chemicals === 1 || library.n_chemicals >= MANY_LABELS);
  const layout = {
    Learned: (model) => [
      linkTo(model.id, words.when(model.created_at)),
      hint(model.name, " ", marks({ hidden: model.hidden })),
    ],
    To: (model) => `${model.task} ${model.property}`,
    State: stateTag,
  };
  return card(
    "Model",
    hint("A model is the library as this instrument sees it. Masks are designed from it."),
    models.length > 0 && table(models, layout),
    forms.form(
      "Learn a model",
      learn,
      aims.length > 0 &&
        forms.selectField("Learn to", "property", [...aims, ["", "Tell the labels apart"]], {
          value: isCalibration ? aims[0][0] : "",
        }),
      forms.advanced(
        "Advanced",
        forms.checkField("Allow for fluorescence", "fluorescence", { checked: true }),
        forms.checkField("Allow for drift of the axis", "drift", { checked: true }),
        forms.numberField("Light from a typical sample", "photon_rate_hz", {
          unit: "photons/s",
          help: "With every mirror on. If empty: as recorded here, or 100000 for files.",
        }),
        forms.numberField("Samples differ in brightness by", "brightness_spread", {
          unit: "%",
          scale: 0.01,
          placeholder: "100",
        }),
      ),
    ),
  );
}

function overruling(library, warning) {
  const overrule = async () => goTo(await api.post(`${api.pathOf(library.id)}/versions`, { is_raman: true }));
  return warning.includes("is_raman") && action("Take them all as Raman spectra", overrule);
}

function mapsCard({ id, maps }) {
  const layout = {
    File: (map) => map.source,
    "#Pixels": words.grid,
    "#": (_, index) => linkButton(addressOf(id, { map: index }), "View, and pick spectra", "primary"),
  };
  return (
    maps.length > 0 &&
    card("Maps", hint("Pick the pure spots of a map to make a library of its chemicals."), table(maps, layout))
  );
}

export async function library({ id, query, signal }) {
  if (query.map) return importedMap(await api.record(id), Number(query.map), signal);
  const [shown, models] = await Promise.all([api.record(id), api.list("/models", { library_id: id, hidden: true })]);
  const isNewest = shown.newest_id === id;
  const about = row(
    `${words.some(shown.n_spectra, "spectrum", "spectra")} of ${words.some(shown.n_chemicals, shown.properties.length ? "label" : "chemical")}, added ${words.when(shown.created_at)}`,
    shown.earlier_id && linkTo(shown.earlier_id, "Earlier version"),
  );
  const spectra = query.chemical
    ? await oneChemical(shown, query.chemical, Number(query.offset ?? 0))
    : card(
        "Spectra",
        later(() => overview(shown)),
      );
  const record = linkButton(address("/scans/new", { library: shown.newest_id }), "Record a spectrum");
  const afterDeleting = shown.earlier_id ? addressOf(shown.earlier_id) : "#/libraries";
  return [
    heading(words.nameOf(shown), { back: ["#/libraries", "Libraries"], about, record: shown, actions: record }),
    !isNewest &&
      notice(
        "warn",
        "This is an earlier version, and stays as it is. Changes go to ",
        linkTo(shown.newest_id, "the newest version"),
        ".",
      ),
    shown.warnings.map((warning) =>
      notice("warn", stack(words.plainly(warning), isNewest && overruling(shown, warning))),
    ),
    labelsQuestion(shown),
    columns(
      "aside",
      stack(!query.chemical && mapsCard(shown), spectra, files(shown)),
      stack(
        learning(shown, models),
        valuesCard(shown),
        card("Add files", importForm(signal, shown)),
        !query.chemical && labels(shown),
        upkeep(shown, afterDeleting, shown.earlier_id ? "this version" : "this library"),
      ),
    ),
  ];
}
