// Stored records: a list to search, and what the reports of runs, maps and scans share.

import { address, again, listAsLeft, rememberList } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { attempt, card, errorPlace, hint, link, linkButton, linkTo, row, stack, table } from "../ui.js";
import * as words from "../words.js";

const PAGE = 50;
const TYPING_MS = 250;
const KINDS = { "/history": "Runs", "/monitors": "Continuous", "/maps": "Maps", "/scans": "Scans" };

export const backTo = (path, text = "History") => [listAsLeft(path), text];
export const timeOf = (record) => h("time", linkTo(record.id, words.when(record.created_at)));
export const sampleOf = ({ sample, amendments }) => [
  sample || words.NONE,
  amendments?.length > 0 && h("span.hint", " (amended)"),
];

export const historyKinds = (current) =>
  h(
    "nav.kinds",
    { "aria-label": "Kind of record" },
    Object.entries(KINDS).map(([path, text]) =>
      h("a", { href: address(path), "aria-current": path === current && "true" }, text),
    ),
  );

export const searchFields = (query) => [
  forms.textField("Search", "search", { type: "search", value: query.search, placeholder: "Words anywhere" }),
  forms.textField("Sample", "sample", { type: "search", value: query.sample, placeholder: "The whole name" }),
];

/**
 * A page of records under filters, which the address keeps. `path` is the screen's, and `source` the API's.
 * `filters` turns the fields' values into the API's, and `onPage` gets those and each page.
 */
export async function recordList({
  path,
  source = path,
  query,
  signal,
  fields,
  layout,
  noun,
  filters = (chosen) => chosen,
  onPage,
}) {
  const [results, error, form] = [stack(), errorPlace(), h("search.filters", fields)];
  const fixed = Object.entries(query).filter(
    ([name]) => name !== "before" && !form.querySelector(`[name="${CSS.escape(name)}"]`),
  );
  const [one, many] = [noun].flat();
  let [latest, typing] = [null, null];

  async function load({ before, ...chosen }) {
    const mine = (latest = {});
    const page = await api.get(source, { ...filters(chosen), before, limit: PAGE, count: true });
    if (mine !== latest || signal.aborted) return;
    rememberList(path, { ...chosen, before });
    const filtered = Object.keys(chosen).length > 0;
    const count = page.total > 0 && h("b", { role: "status" }, words.some(page.total, one, many));
    fill(
      results,
      row(count, filtered && link(address(path), "Clear the filters")),
      table(page.items, layout, filtered ? `No ${one} matches.` : `None yet. Every ${one} is kept here.`),
      row(
        before && linkButton(address(path, chosen), "Newest"),
        page.next_before && linkButton(address(path, { ...chosen, before: page.next_before }), "Older"),
      ),
    );
    onPage?.(filters(chosen), page);
  }

  const apply = () => attempt({}, error, () => load({ ...Object.fromEntries(fixed), ...forms.valuesOf(form) }));
  form.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(apply, TYPING_MS);
  });
  await load(query);
  return h("section.card.history", form, error, results);
}

export const labelFacts = (record) => [
  ["Sample", record.sample],
  ["Notes", record.notes],
  ...record.metadata.map(({ key, value }) => [key, value]),
  ["Started", new Date(record.created_at).toLocaleString("sv", { timeZoneName: "short" })],
  ["Started by", record.started_by],
];

export function instrumentFacts({ instrument }) {
  if (!instrument) return [["Instrument", "The client's own hardware"]];
  const { name, channels, check, calibration_ids: ids } = instrument;
  return [
    ["Instrument", `${name}, ${channels} channels`],
    ["Check", check ? [h("b", words.CHECKS[check.state]), `. ${check.detail}`] : "Not recorded"],
    ["Calibrations", ids.length ? ids.map((id) => h("div", linkTo(id))) : "None"],
  ];
}

/** What has been amended, which is printed too, and the form to amend more. */
export function amendments(record) {
  const layout = {
    What: (one) => (one.field === "sample" ? "Sample name" : "Notes"),
    Was: (one) => one.was || words.NONE,
    Now: (one) => one.now || words.NONE,
    "Who, when and why": words.decided,
  };
  const amend = async ({ sample = "", notes = "", reason }) => {
    await api.post(`${api.pathOf(record.id)}/amendments`, { sample, notes, reason });
    again();
  };
  const form = forms.form(
    "Amend",
    amend,
    hint("The original stays in the record, with who changed it, when and why."),
    forms.textField("Sample name", "sample", { value: record.sample }),
    forms.notesField("Notes", "notes", { value: record.notes }),
    forms.reasonField(),
  );
  return [
    record.amendments.length > 0 && card("Amendments", table(record.amendments, layout)),
    h("section.card.actions", forms.advanced("Amend the name or notes", form)),
  ];
}
