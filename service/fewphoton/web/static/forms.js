// Labelled fields, and forms that hand over their values typed.

import { h } from "./dom.js";
import { attempt, errorPlace, row } from "./ui.js";

const NAME_LENGTH = 200;
let fields = 0;

function field(label, control, { help, unit } = {}) {
  control.id = `field-${++fields}`;
  Object.assign(control.dataset, { label, unit: unit ?? "" });
  if (help) control.setAttribute("aria-describedby", `${control.id}-help`);
  return h(
    "div.field",
    h("label", { for: control.id }, label, unit && h("span.unit", ` (${unit})`)),
    control,
    help && h("small", { id: `${control.id}-help` }, help),
  );
}

export const input = (attributes) => h("input", { maxlength: NAME_LENGTH, autocomplete: "off", ...attributes });
export const textField = (label, name, { help, ...attributes } = {}) =>
  field(label, input({ name, ...attributes }), { help });
export const notesField = (label, name, { value, help, ...attributes } = {}) =>
  field(label, h("textarea", { name, rows: 2, maxlength: 10_000, ...attributes }, value), { help });
export const reasonField = (label = "Reason") => textField(label, "reason", { required: true, maxlength: 1000 });

/** `scale` turns the shown unit into the API's. Browsers' own number fields read a typed "0,5" as 5. */
export function numberField(label, name, { help, unit, scale = 1, value, ...attributes } = {}) {
  const shown = value == null ? null : Number((value / scale).toPrecision(12));
  const control = input({ name, value: shown, inputmode: "decimal", "data-scale": scale, ...attributes });
  control.addEventListener("input", () => control.setCustomValidity(numberProblem(control.value)));
  return field(label, control, { help, unit });
}

const parsed = (text) => Number(text.trim().replace(",", ".").replace("−", "-"));

function numberProblem(text) {
  if (/^\s*-?[1-9]\d{0,2},\d{3}\s*$/.test(text))
    return "The comma could mark thousands or decimals. Leave it out, or use a point.";
  return Number.isFinite(parsed(text)) ? "" : "Enter a number, with no unit.";
}

/** From [value, text, disabled]. */
export function select(options, { value, ...attributes } = {}) {
  return h(
    "select",
    attributes,
    options.map(([key, text, disabled]) => h("option", { value: key, selected: key === value, disabled }, text)),
  );
}

export function selectField(label, name, options, { help, ...attributes } = {}) {
  const numeric = options.some(([key]) => typeof key === "number");
  return field(label, select(options, { name, "data-scale": numeric && 1, ...attributes }), { help });
}

export function checkField(label, name, { help, type = "checkbox", ...attributes } = {}) {
  return h(
    "label.check",
    h("input", { type, name, "data-label": label, ...attributes }),
    h("span", label, help && h("small", help)),
  );
}

/** From [value, title, explanation]. */
export function choices(legend, name, options, chosen) {
  const choice = ([value, title, help]) =>
    checkField(title, name, { type: "radio", value, help, checked: value === chosen });
  return h("fieldset.choices", h("legend", legend), options.map(choice));
}

export const advanced = (title, ...children) => h("details", h("summary", title), h("div.fields", children));
export const pair = (...children) => h("div.pair", children);
export const repeated = (...children) => h("div.pair.repeated", children);

/** A repeated row with a button that removes it, beside its `first` field. */
export function removable(what, onRemoved, first, ...others) {
  const onclick = () => (element.remove(), onRemoved(element));
  const remove = h("button.quiet", { type: "button", "aria-label": `Remove ${what}`, onclick }, "×");
  const element = h("div.removable.repeated", pair(first, remove), others);
  return element;
}

export const rowsOf = (element) => [...element.querySelectorAll(".repeated")].map(valuesOf);
export const submit = (text, look = "primary") => h(`button.${look}`, { type: "submit" }, text);

const reveal = (control) => control.closest("details")?.setAttribute("open", "");

/** Fields that are empty or hidden are left out, so the service's defaults apply. So are those of a `.repeated` row. */
export function valuesOf(element) {
  const values = {};
  for (const control of element.querySelectorAll("[name]")) {
    const { name, type, value, checked, dataset } = control;
    const row = control.closest(".repeated");
    if ((row && row !== element) || control.closest("[hidden]") || (type === "radio" && !checked) || !value.trim())
      continue;
    values[name] = type === "checkbox" ? checked : dataset.scale ? parsed(value) * dataset.scale : value;
  }
  return values;
}

/** For a field of a kept form, which must then forget it too. */
export function empty(control) {
  control.value = "";
  control.dispatchEvent(new Event("input", { bubbles: true }));
}

/** With `button` as a text, it ends in that button. Otherwise it holds its own, and an `errorPlace`. */
export function form(button, act, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    const [control, place] = ["[type=submit]", ":scope > .error"].map((part) => element.querySelector(part));
    attempt(control, place, () => act(valuesOf(element)));
  };
  const element = h("form.fields", { onsubmit }, children, button && [errorPlace(), row(submit(button))]);
  // A browser cannot point at a wrong field inside a closed section.
  element.addEventListener("invalid", (event) => reveal(event.target), true);
  return element;
}

/** Keep what is typed in a form through reloads and other screens, for as long as the tab is open. */
export function keep(element, key, except = []) {
  const controls = [...element.querySelectorAll("[name]")].filter(({ name }) => !except.includes(name));
  const property = (control) => (control.type === "checkbox" ? "checked" : "value");
  const kept = JSON.parse(sessionStorage.getItem(key)) ?? {};
  for (const control of controls.filter(({ name }) => name in kept)) {
    // A setting that is not the usual one must be in sight.
    if (control[property(control)] !== kept[control.name]) reveal(control);
    control[property(control)] = kept[control.name];
    control.dispatchEvent(new Event("input"));
  }
  element.addEventListener("input", () => {
    sessionStorage.setItem(key, JSON.stringify(Object.fromEntries(controls.map((c) => [c.name, c[property(c)]]))));
  });
}
