// The pieces that screens are made of.

import { addressOf } from "./address.js";
import * as api from "./api.js";
import { fill, h, icon } from "./dom.js";
import { explained } from "./problems.js";
import { plainly, stateOf } from "./words.js";

export const link = (href, ...text) => h("a", { href }, text);
export const linkTo = (id, text = id) => link(addressOf(id), text);
export const linkButton = (href, text, look = "") => h(`a.button.${look}`, { href }, text);
export const hint = (...text) => h("p.hint", text);
export const row = (...children) => h("div.row", children);
export const stack = (...children) => h("div.stack", children);
export const columns = (look, ...children) => h(`div.columns.${look}`, children);

/** `title` may be a list: the title, then controls for the card's top right. */
export function card(title, ...children) {
  const [text, ...controls] = [title].flat();
  return h("section.card", h("header", h("h2", text), controls.length > 0 && row(controls)), children);
}

export function heading(title, { back, about, record, actions } = {}) {
  const text = h("div", back && h("a.back", { href: back[0] }, back[1]), row(h("h1", title), record && marks(record)));
  if (about) text.append(hint(about));
  return h("header.heading", text, h("div.row.actions", actions));
}

export function marks({ simulated, synthetic, outdated, replaced_by, hidden, check_state }) {
  return [
    check_state === "overridden" &&
      h("span.mark.warn", { title: "The instrument had failed its check" }, "Check overridden"),
    replaced_by
      ? h("span.mark", { title: "A newer design has been made from it" }, "Replaced")
      : outdated?.length > 0 && h("span.mark.warn", { title: outdated.join(" ") }, "Out of date"),
    hidden && h("span.mark", "Hidden"),
    simulated && h("span.mark", { title: "The counts come from a simulator, not from a real sample" }, "Simulated"),
    synthetic && h("span.mark", { title: "The library's spectra are made up" }, "Synthetic"),
  ];
}

export const tag = (state, sign, word) => h(`span.tag.${state}`, icon(sign), word);
export const stateTag = (work) => tag(...Object.values(stateOf(work)));
export const notice = (look, ...text) =>
  h(`div.notice.${look}`, icon(look === "good" ? "check" : "alert"), h("div", text));

/** From [name, value] pairs. One with no value is left out. */
export function facts(pairs, look = "facts") {
  const given = pairs.filter((pair) => pair && (pair[1] || pair[1] === 0));
  return h(
    `dl.${look}`,
    given.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

export const figures = (pairs) => facts(pairs, "figures");

/** `layout` maps each column's title to its cell's content. A title that starts with "#" holds numbers. */
export function table(items, layout, whenEmpty = "") {
  if (!items.length) return h("p.empty", whenEmpty);
  const entries = Object.entries(layout);
  const cell = (tag, title, content) => h(`${tag}.${title.startsWith("#") ? "number" : ""}`, content);
  const head = h(
    "tr",
    entries.map(([title]) => cell("th", title, title.replace(/^#/, ""))),
  );
  const rows = items.map((item, index) =>
    h(
      "tr",
      entries.map(([title, of]) => cell("td", title, of(item, index))),
    ),
  );
  return h("div.table", h("table", h("thead", head), h("tbody", rows)));
}

/** Beside the field that it is about, if `scope` has that field, and otherwise in `place`. */
function showProblem(error, place, scope) {
  for (const { control, text } of explained(error, scope)) {
    const field = control?.closest(".field, .check");
    if (!field) {
      place.append(notice("bad", text));
      continue;
    }
    const problem = h("small.problem", { role: "alert" }, text);
    (field.closest(".pair, .continuous, .inline") ?? field).after(problem);
    control.ariaInvalid = "true";
    control.closest("details")?.setAttribute("open", "");
    control.focus();
    control.addEventListener("input", () => (problem.remove(), (control.ariaInvalid = null)), { once: true });
  }
}

/** Run what a control asks for, once at a time, and show any error. */
export async function attempt(control, place, act) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  const scope = place.closest("form");
  scope?.querySelectorAll(".problem").forEach((problem) => problem.remove());
  scope?.querySelectorAll("[aria-invalid]").forEach((wrong) => (wrong.ariaInvalid = null));
  fill(place);
  try {
    await act();
  } catch (error) {
    showProblem(error, fill(place), scope);
    if (!(error instanceof api.ApiError)) console.error(error);
  } finally {
    control.ariaBusy = null;
  }
}

export const errorPlace = () => h("div.error", { role: "alert" });

export function action(text, act, look = "") {
  const error = errorPlace();
  const button = h(`button.${look}`, { type: "button", onclick: () => attempt(button, error, act) }, text);
  return h("div.action", button, error);
}

/** Controls that change nothing on the service, and so stay enabled for a read-only user. */
export const reading = (...controls) => h("div.reads", controls);

export function download(text, path, query) {
  const save = async () => {
    const file = await api.file(path, query);
    const href = URL.createObjectURL(file);
    h("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return reading(action(text, save));
}

export const printButton = () => reading(action("Print report", () => print(), "primary"));

/** A button that asks for a file, and hands it to `act` as the body of an upload. */
export function upload(text, accept, act) {
  const send = () => {
    const body = new FormData();
    body.append("file", input.files[0]);
    input.value = ""; // so that it can be chosen again once it is corrected
    return act(body);
  };
  const error = errorPlace();
  const input = h("input", { type: "file", accept, hidden: true, onchange: () => attempt(button, error, send) });
  const button = h("button", { type: "button", onclick: () => input.click() }, text);
  return h("div.action", input, button, error);
}

/** A bar and Cancel while the work lasts, then `whenDone(work)` or why it ended early. */
export function progress(work, signal, doing, whenDone, onChange = () => {}) {
  const [bar, state, place] = [h("progress", { "aria-label": doing }), h("span.hint"), stack()];
  const cancel = action("Cancel", () => api.cancel(work.id));
  if (api.unfinished(work)) fill(place, h("section.card.working", h("div", row(h("h2", doing), state), bar), cancel));
  const show = (now) => {
    if (now.progress) bar.value = now.progress;
    fill(state, now.status === "queued" ? "Waiting for its turn" : `${Math.floor(now.progress * 100)}%`);
    onChange(now);
  };
  api.follow(work, signal, show).then((ended) => {
    if (signal.aborted) return;
    attempt(place, place, async () =>
      fill(place, ended.status === "done" ? await whenDone(ended) : unfulfilled(ended)),
    );
  });
  return place;
}

const unfulfilled = (work) =>
  work.status === "failed"
    ? notice("bad", "It failed. ", plainly(work.error))
    : notice("warn", "Cancelled before it finished.");

/** Content that comes later, or the reason why it did not. */
export function later(load, waiting = "Loading…") {
  const place = h("div.later");
  attempt(place, place, async () => {
    fill(place, h("p.empty", waiting));
    fill(place, await load());
  });
  return place;
}
