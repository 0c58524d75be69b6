// The bar at the foot of every screen: the connection, the instrument's state, and Stop.

import { address, addressOf } from "./address.js";
import * as api from "./api.js";
import { fill, h, icon, refresh } from "./dom.js";
import { link, marks, notice, tag } from "./ui.js";
import * as words from "./words.js";

const POLL_MS = 1000;
const SILENCE_MS = 5000; // a pulled cable gives no error, only no answer
const DAY_S = 86_400;
// Monitors come first, as they would queue another run.
const HOLDERS = {
  monitor: "Measuring continuously",
  run: "Measuring",
  map: "Mapping",
  scan: "Recording a spectrum",
  calibration: "Calibrating",
  alignment: "Aligning",
  play: "Showing masks",
};
const news = new EventTarget();

/** Call `act` with each fresh reply of GET /instrument. */
export const whenPolled = (act, signal) => news.addEventListener("state", (event) => act(event.detail), { signal });
export const whenReconnected = (act, signal) => news.addEventListener("state", act, { signal, once: true });

async function stopEverything() {
  for (const kinds of [["monitor"], Object.keys(HOLDERS)]) {
    for (const status of ["queued", "running"]) {
      const going = await Promise.all(kinds.map((kind) => api.list(`/${kind}s`, { status })));
      await Promise.all(going.flat().map(({ id }) => api.cancel(id)));
    }
  }
}

export function stateTag({ state, current_id }) {
  if (current_id) return tag("running", "peak", HOLDERS[current_id.split("-")[0]] ?? "Busy");
  return state === "fault"
    ? tag("failed", "alert", "Fault")
    : tag("done", "check", state === "busy" ? "Busy" : "Ready");
}

export function checkTag({ calibration }) {
  const check = calibration.find(({ kind }) => kind === "check");
  if (check?.passed === false) return tag("failed", "alert", "Daily check failed");
  return check?.age_s < DAY_S
    ? tag("done", "check", `Checked ${words.age(check.age_s)}`)
    : tag("cancelled", "dash", "Daily check due");
}

function activity(instrument, monitor) {
  const id = monitor?.id ?? instrument.current_id;
  const kind = id.split("-")[0];
  const href = ["monitor", "run"].includes(kind)
    ? address("/measure", { show: id })
    : kind === "map"
      ? address("/map", { show: id })
      : ["scan", "calibration"].includes(kind)
        ? addressOf(id)
        : "#/instrument";
  return link(href, stateTag({ ...instrument, current_id: id }));
}

function reserved({ holder, expires_at }) {
  const until = new Date(expires_at).toLocaleTimeString("sv", { timeStyle: "short" });
  const name = holder.length > 30 ? `${holder.slice(0, 30)}…` : holder; // Stop must stay in sight
  return tag("cancelled", "dash", `Reserved by ${name} until ${until}`);
}

export function showStatus() {
  const [state, about, lost, error] = [h("div.row", { role: "status" }), h("div.row.about"), h("div"), h("div")];
  const stopped = h("span.hint", { role: "status" });
  // Never busy: a press that hangs must not block the next.
  async function onclick() {
    try {
      await stopEverything();
      fill(stopped, "Stopped");
      setTimeout(() => fill(stopped), 3000);
    } catch (problem) {
      fill(error, notice("bad", h("b", "The instrument may not have stopped. "), problem.message));
    }
  }
  const stop = h(
    "button.stop",
    { type: "button", accesskey: "s", onclick, title: "Stop all that the instrument is doing or has queued" },
    icon("stop"),
    "Stop all",
  );
  fill(document.getElementById("status"), state, about, stopped, stop);
  fill(document.getElementById("alerts"), lost, error);

  async function poll() {
    const signal = AbortSignal.timeout(SILENCE_MS);
    let signedOut = false;
    const replies = await Promise.all([
      api.get("/instrument", {}, signal),
      api.get("/monitors", { status: "running", limit: 1 }, signal),
    ]).catch((problem) => void (signedOut = problem.status === 401));
    setTimeout(poll, POLL_MS);
    document.body.classList.toggle("offline", !replies);
    if (signedOut) {
      fill(lost);
      return refresh(state, tag("cancelled", "dash", "Signed out"));
    }
    refresh(
      lost,
      !replies && notice("bad", h("b", "The connection is lost. "), "What you see may be out of date. Trying again…"),
    );
    if (!replies) {
      api.breakStreams();
      return refresh(state, tag("failed", "alert", "No connection"));
    }
    const [instrument, monitors] = replies;
    if (!instrument.current_id && !monitors.items.length) fill(error);
    refresh(state, activity(instrument, monitors.items[0]), instrument.reservation && reserved(instrument.reservation));
    refresh(
      about,
      marks(instrument),
      h("span.name", `${instrument.name}, ${instrument.channels} channels`),
      instrument.queued > 0 && h("span", `${instrument.queued} queued`),
      link(address("/calibrations/new", { kind: "check" }), checkTag(instrument)),
    );
    news.dispatchEvent(new CustomEvent("state", { detail: instrument }));
  }
  poll();
}
