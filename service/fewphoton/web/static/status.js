// The bar at the foot of every screen: the connection, the instrument's state, and Stop.

import { address, addressOf } from "./address.js";
import * as api from "./api.js";
import { fill, h, icon, refresh } from "./dom.js";
import { link, marks, notice, tag } from "./ui.js";
import * as words from "./words.js";

const POLL_MS = 1000;
const SELDOM_POLLS = 3;
const SILENCE_MS = 5000; // a pulled cable gives no error, only no answer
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
/** The same for what changes seldom. A failure waits for the next turn, as the bar reports a lost connection. */
export function everySoOften(act, signal) {
  let polls = 0;
  whenPolled(() => ++polls % SELDOM_POLLS || act().catch(() => {}), signal);
}
export const whenReconnected = (act, signal) => news.addEventListener("state", act, { signal, once: true });

async function stopEverything() {
  for (const kinds of [["monitor"], Object.keys(HOLDERS)]) {
    for (const status of ["queued", "running"]) {
      const going = await Promise.all(kinds.map((kind) => api.list(`/${kind}s`, { status })));
      await Promise.all(going.flat().map(({ id }) => api.cancel(id)));
    }
  }
}

export function stateTag({ state, current_id, check }) {
  if (current_id) return tag("running", "peak", HOLDERS[current_id.split("-")[0]] ?? "Busy");
  if (state === "idle" && check.state === "failed") return tag("failed", "stop", "Not measuring");
  return state === "fault"
    ? tag("failed", "alert", "Fault")
    : tag("done", "check", state === "busy" ? "Busy" : "Ready");
}

export function checkTag({ check, calibration }) {
  if (check.state === "failed") return tag("failed", "alert", "Check failed");
  if (check.state === "overridden") return tag("warn", "alert", "Check failed, and overridden");
  const passed = check.state === "passed" && calibration.find(({ id }) => id === check.calibration_id);
  return check.state === "passed"
    ? tag("done", "check", `Checked ${passed ? words.age(passed.age_s) : "today"}`)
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

async function diskNotice() {
  try {
    const { disk, free_bytes } = await api.get("/health");
    const left = `${words.count(Math.floor(free_bytes / 1e6))} MB are left.`;
    const remedy = "To make room, run “fewphoton archive” on the service’s machine.";
    return disk === "low" && notice("warn", h("b", "The disk is nearly full. "), `${left} ${remedy}`);
  } catch (problem) {
    return problem.status === 503 && notice("bad", h("b", "Nothing can be stored. "), problem.message);
  }
}

export function showStatus() {
  const [state, about, lost, error] = [h("div.row", { role: "status" }), h("div.row.about"), h("div"), h("div")];
  const [stopped, unwatched, heldUp, disk] = [h("span.hint", { role: "status" }), h("div"), h("div"), h("div")];
  let watching = [];

  // A monitor that fails leaves the list, and its alarm must not leave with it.
  async function tellOfEnded(running) {
    const ended = watching.filter(({ id }) => !running.some((one) => one.id === id));
    watching = running;
    for (const { id, status, error: why } of await Promise.all(
      ended.map((one) => api.record(one.id).catch(() => one)),
    )) {
      const open = h("a", { href: addressOf(id), onclick: () => fill(unwatched) }, "See its results");
      if (status === "failed")
        fill(unwatched, notice("bad", h("b", "Continuous measuring has ended. "), why, " ", open));
    }
  }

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
  fill(document.getElementById("alerts"), lost, error, unwatched, heldUp, disk);
  everySoOften(async () => refresh(disk, await diskNotice()));

  async function poll() {
    const signal = AbortSignal.timeout(SILENCE_MS);
    let signedOut = false;
    const replies = await Promise.all([
      api.get("/instrument", {}, signal),
      api.get("/monitors", { status: "running" }, signal),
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
    tellOfEnded(monitors.items);
    const held = monitors.items.find(({ held_up_by }) => held_up_by);
    refresh(
      heldUp,
      held && notice("bad", h("b", "Continuous measuring is held up, and keeps trying. "), held.held_up_by),
    );
    const alarmed = monitors.items.find(({ alarm }) => alarm);
    const alarm = alarmed && link(addressOf(alarmed.id), tag("failed", "alert", "Alarm"));
    refresh(
      state,
      activity(instrument, monitors.items[0]),
      alarm,
      instrument.reservation && reserved(instrument.reservation),
    );
    refresh(
      about,
      marks(instrument),
      h("span.name", `${instrument.name}, ${instrument.channels} channels`),
      instrument.queued > 0 && h("span", `${instrument.queued} queued`),
      link(
        instrument.check.state === "due" ? address("/calibrations/new", { kind: "check" }) : "#/instrument",
        checkTag(instrument),
      ),
    );
    news.dispatchEvent(new CustomEvent("state", { detail: instrument }));
  }
  poll();
}
