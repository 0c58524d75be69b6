// What the screens that measure share: choosing a design, and the large button.

import * as api from "../api.js";
import { fill, h, icon } from "../dom.js";
import * as forms from "../forms.js";
import { userName } from "../session.js";
import { attempt } from "../ui.js";
import * as words from "../words.js";

export const finishedDesigns = () => api.list("/designs", { status: "done" });

/** The one that is asked for. Or else the one last used here, as last rebuilt, or else the user's own newest. */
export async function chosenDesign(designs, wantedId, usedId) {
  const find = (id) => designs.find((one) => one.id === id);
  if (wantedId) return find(wantedId) ?? api.record(wantedId);
  const usable = designs.filter((one) => one.fits && !one.replaced_by);
  const used = find(find(usedId)?.replaced_by || usedId);
  return used ?? usable.find((one) => one.started_by === userName()) ?? usable[0] ?? designs[0];
}

export function designField(designs, design, options) {
  const offered = designs.filter((one) => !one.replaced_by && one.id !== design.id).concat(design);
  offered.sort((a, b) => b.created_at.localeCompare(a.created_at));
  const choices = words.named(offered).map(([id, name], place) => {
    const { fits, outdated, replaced_by } = offered[place];
    const state = !fits ? "no longer fits" : replaced_by ? "replaced" : outdated.length ? "out of date" : "";
    return [id, name + (state && ` (${state})`), !fits && id !== design.id];
  });
  return forms.selectField("Design", "design_id", choices, { value: design.id, ...options });
}

/** It submits its form, or stops the work that is `going`. Errors go to `error`. */
export function trigger(text, error, attributes) {
  const button = h("button.primary.big", { type: "submit", autofocus: true, ...attributes });
  const state = { button, going: null, blocked: false, set };

  // While it stops, the button is no longer the form's, so Enter in a field cannot end a measurement.
  function set(changes) {
    const { going, blocked } = Object.assign(state, changes);
    button.type = going ? "button" : "submit";
    button.disabled = blocked && !going;
    button.classList.toggle("danger", Boolean(going));
    fill(button, icon(going ? "stop" : "play"), going ? "Stop" : text);
  }

  button.addEventListener("click", (event) => {
    // The second click of a double click is not a wish to stop.
    if (state.going && event.detail < 2) attempt(button, error, () => api.cancel(state.going.id));
  });
  set({});
  return state;
}

/** They belong to one sample. Until it is measured they last through other screens, and `used()` empties them. */
export function sampleLabels() {
  const element = h("div.fields", forms.textField("Sample name", "sample"), forms.notesField("Notes", "notes"));
  forms.keep(element, "sample");
  return { element, used: () => element.querySelectorAll("[name]").forEach(forms.empty) };
}
