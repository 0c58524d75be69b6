// A refusal in the page's own names and units, and the field that it is about.

import * as words from "./words.js";

const API_NAME = /\b[a-z]+(?:_[a-z0-9]+)+\b/g;

/** A control answers to its name, or to `data-field` where the API calls it something else. */
function controlOf(scope, name, index = 0) {
  const controls = [...(scope?.querySelectorAll("[name]") ?? [])].filter(
    (control) => (control.dataset.field ?? control.name) === name && !control.closest("[hidden]"),
  );
  return controls[index] ?? controls[0];
}

const labelOf = (control) => control.dataset.label;

function inPageWords(text, scope, index) {
  const named = (name) => controlOf(scope, name, index);
  const relabelled = text.replace(API_NAME, (name) => (named(name) ? `“${labelOf(named(name))}”` : name));
  return { control: text.match(API_NAME)?.map(named).find(Boolean), text: words.plainly(relabelled) };
}

function ofField({ field, problem, limit }, scope) {
  const index = Number(/\[(\d+)\]/.exec(field)?.[1] ?? 0);
  const name = field
    .replace(/\[\d+\]/g, "")
    .split(".")
    .at(-1);
  const [own, said] = [controlOf(scope, name, index), inPageWords(problem, scope, index)];
  if (problem.startsWith(":")) return { control: own ?? said.control, text: `${said.text.slice(2)}.` };
  const { scale, unit = "" } = own?.dataset ?? {};
  const bound =
    limit === null ? "" : ` ${words.number(limit / (Number(scale) || 1), 12)} ${unit}`.replace(/ (%?)$/, "$1");
  return {
    control: own,
    text: `${own ? `“${labelOf(own)}”` : words.sentence(words.plainly(name))} ${said.text}${bound}.`,
  };
}

/** A list of `{ control, text }`, with no control where the fault is not that of a field in `scope`. */
export function explained(error, scope) {
  return error.fields?.length ? error.fields.map((one) => ofField(one, scope)) : [inPageWords(error.message, scope)];
}
