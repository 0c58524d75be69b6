// Signing in and out, where the service requires tokens. The page keeps no token: the service sets a cookie.

import * as api from "./api.js";
import { fill, h } from "./dom.js";
import { form, textField } from "./forms.js";
import { card } from "./ui.js";

// For a read-only user every control is disabled, except those that are marked as only reading.
const CHANGING =
  ":is(main, #status) :is(button, input, select, textarea):enabled:not(:is(.reads, search, fewphoton-plot) *)";
const disable = () => document.querySelectorAll(CHANGING).forEach((control) => (control.disabled = true));
let user = { name: "", role: "" };

export const userName = () => user.name;
export const readsOnly = () => user.role === "read-only";

/** Resolves once it is known who this is. */
export function showSession() {
  const place = document.getElementById("session");
  const help = "Whoever runs the service makes one with “fewphoton token create”.";
  const token = textField("Token", "token", { type: "password", required: true, help });
  const fields = form("Sign in", signIn, token);
  // Over the screen, so that what was typed there outlasts a restart of the service.
  const dialog = h("dialog", { "aria-label": "Sign in" }, card("Sign in", fields));
  document.body.append(dialog);

  async function signIn(values) {
    show(await api.post("/session", values));
    fields.reset();
    dialog.close();
  }

  async function onclick() {
    await api.remove("/session");
    startAfresh();
  }

  // What one person typed must not be saved under the next one's name.
  function startAfresh() {
    sessionStorage.clear();
    location.reload();
  }

  function show({ name, role }) {
    if (name) {
      if ((sessionStorage.getItem("user") ?? name) !== name) return startAfresh();
      sessionStorage.setItem("user", name);
      user = { name, role };
    }
    if (readsOnly() && !document.body.matches(".read-only")) {
      document.body.classList.add("read-only");
      new MutationObserver(disable).observe(document.body, {
        subtree: true,
        childList: true,
        attributeFilter: ["disabled"],
      });
    }
    const signOut = h("button.quiet", { type: "button", onclick }, "Sign out");
    fill(place, name && name !== "local" && [h("span.hint", role === "operator" ? name : `${name}, ${role}`), signOut]);
  }

  // Asked afresh, as a refusal may be of a request that was sent before signing in.
  async function check() {
    const session = await api.get("/session").catch(() => null); // the status bar reports a lost connection
    if (!session) return;
    show(session);
    if (session.name) dialog.close();
    else if (!dialog.open) dialog.showModal();
  }
  api.whenSignedOut(check);
  return check();
}
