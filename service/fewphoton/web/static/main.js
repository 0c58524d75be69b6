// Shows the screen that the address names.

import { listAsLeft } from "./address.js";
import { ApiError } from "./api.js";
import { fill } from "./dom.js";
import { batch } from "./screens/batch.js";
import { batches, newBatch } from "./screens/batches.js";
import { calibration, calibrations } from "./screens/calibration.js";
import { newCalibration } from "./screens/calibrating.js";
import { comparison, design } from "./screens/design.js";
import { designs, newDesign } from "./screens/designs.js";
import { history } from "./screens/history.js";
import { instrument } from "./screens/instrument.js";
import { libraries } from "./screens/libraries.js";
import { library } from "./screens/library.js";
import { map } from "./screens/map.js";
import { mapReport, maps } from "./screens/maps.js";
import { measure } from "./screens/measure.js";
import { model } from "./screens/model.js";
import { monitor, monitors } from "./screens/monitors.js";
import { run } from "./screens/run.js";
import { newScan, scan, scans } from "./screens/scan.js";
import { showSession } from "./session.js";
import { showStatus, whenReconnected } from "./status.js";
import { heading, linkButton, notice, row } from "./ui.js";

// Each path has its tab, and a screen: an async function from `{ id, query, signal }` to the content.
const ROUTES = {
  measure: ["measure", measure],
  batches: ["batches", batches],
  "batches/new": ["batches", newBatch],
  "batches/ID": ["batches", batch],
  map: ["map", map],
  libraries: ["libraries", libraries],
  "libraries/ID": ["libraries", library],
  "models/ID": ["libraries", model],
  "scans/new": ["libraries", newScan],
  "scans/ID": ["libraries", scan],
  designs: ["designs", designs],
  "designs/new": ["designs", newDesign],
  "designs/compare": ["designs", comparison],
  "designs/ID": ["designs", design],
  history: ["history", history],
  maps: ["history", maps],
  "maps/ID": ["history", mapReport],
  monitors: ["history", monitors],
  "monitors/ID": ["history", monitor],
  scans: ["history", scans],
  "runs/ID": ["history", run],
  instrument: ["instrument", instrument],
  calibrations: ["instrument", calibrations],
  "calibrations/new": ["instrument", newCalibration],
  "calibrations/ID": ["instrument", calibration],
};

const main = document.querySelector("main");
const historyTab = document.querySelector('.top a[href="#/history"]');
let shown = new AbortController();

async function missing() {
  throw new ApiError("Nothing is at this address.", 404);
}

async function show() {
  shown.abort();
  const { signal } = (shown = new AbortController());
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const [kind, id] = (path || "measure").split("/");
  const route = [path, id ? `${kind}/ID` : kind].find((key) => Object.hasOwn(ROUTES, key));
  const [tab, screen] = ROUTES[route] ?? ["", missing];
  for (const link of document.querySelectorAll(".top nav a"))
    link.ariaCurrent = link.hash.split("?")[0] === `#/${tab}` ? "page" : null;
  historyTab.href = route === "runs/ID" ? listAsLeft("/history") : "#/history";

  const chooser = document.activeElement.closest("select")?.name; // it may have led here, and keeps the keyboard
  main.inert = true;
  const query = Object.fromEntries(new URLSearchParams(search));
  const content = await screen({ id, query, signal }).catch((error) => {
    if (!(error instanceof ApiError)) console.error(error);
    if ([0, 401].includes(error.status)) whenReconnected(show, signal);
    if (error.status === 401) return heading("Signed out");
    return [
      heading("This screen cannot be shown"),
      notice("bad", error.message),
      row(linkButton("#/measure", "Go to Measure")),
    ];
  });
  if (signal.aborted) return;
  main.inert = false;
  fill(main, content).scrollTo(0, 0);
  (main.querySelector(`select[name="${chooser}"]`) ?? main.querySelector("[autofocus]") ?? main).focus({
    preventScroll: true,
  });
  document.title = `${main.querySelector("h1").textContent} · fewphoton`;
}

addEventListener("hashchange", show);
// A file dropped beside the drop area would replace the page.
for (const type of ["dragover", "drop"])
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
showStatus();
showSession().then(show);
