// The instrument: its state, alignment and calibration, and the simulator's controls.

import { address } from "../address.js";
import * as api from "../api.js";
import { fill, h, refresh } from "../dom.js";
import * as forms from "../forms.js";
import { alignment } from "../parts/alignment.js";
import { checkWatch } from "../parts/readiness.js";
import { channelsForm, faultSwitches, noiseForm, samplePicker, simulatorSettings } from "../parts/simulator.js";
import { checkTag, stateTag, whenPolled } from "../status.js";
import {
  action,
  card,
  columns,
  facts,
  heading,
  hint,
  later,
  link,
  linkButton,
  linkTo,
  notice,
  stack,
  table,
  tag,
} from "../ui.js";
import * as words from "../words.js";
import { KINDS } from "./calibrating.js";

const FINDINGS = {
  ok: ["done", "check", "Works"],
  failed: ["failed", "alert", "Failed"],
  skipped: ["cancelled", "dash", "Not tried"],
};

function state(now) {
  const { detector, edges_cm1: edges } = now;
  return [
    now.state === "fault" && notice("bad", now.fault),
    facts([
      ["State", stateTag(now)],
      ["Name", now.name],
      ["Channels", `${now.channels}, ${words.range(edges[0], edges.at(-1))}`],
      ["Channels left out", now.excluded_channels.length || null],
      ["Dark rate", words.rate(detector.dark_rate_hz)],
      ["Leakage", `${words.number(detector.leakage * 100)}%`],
      ["Shortest dwell", words.seconds(now.timing.min_dwell_s)],
      ["Last fault", now.state !== "fault" && now.fault && `${words.when(now.fault_at)}: ${now.fault}`],
    ]),
  ];
}

function calibrations(now) {
  const last = (kind) => now.calibration.filter((one) => one.kind === kind).sort((a, b) => a.age_s - b.age_s)[0];
  const layout = {
    What: (kind) => [h("b", KINDS[kind].title), hint(last(kind)?.outcome ?? KINDS[kind].why)],
    Last: (kind) =>
      last(kind) ? h("time", linkTo(last(kind).id, words.age(last(kind).age_s))) : h("span.hint", "Never"),
    "#": (kind) =>
      h(
        "a.button",
        { href: address("/calibrations/new", { kind }), "aria-label": `Start: ${KINDS[kind].title}` },
        "Start",
      ),
  };
  return table(Object.keys(KINDS), layout);
}

function doctor() {
  const findings = h("div");
  const layout = {
    Link: (one) => [h("b", words.sentence(one.link)), hint(one.detail, " ", one.remedy)],
    "#State": (one) => tag(...FINDINGS[one.status]),
  };
  return [
    action("Test the connections", async () =>
      fill(findings, table((await api.endAlignment().then(() => api.post("/instrument/doctor"))).findings, layout)),
    ),
    findings,
  ];
}

function sample(libraries) {
  const place = h("div");
  const load = async () => {
    const id = chooser?.querySelector("select").value;
    const library = id && (await api.record(id));
    return (await samplePicker(library ? { library_id: id, chemicals: [...library.chemicals, ...library.blanks] } : {}))
      .element;
  };
  const onchange = () => fill(place, later(load));
  const chooser = libraries.length
    ? forms.selectField("Samples from", "library", words.named(libraries), { onchange })
    : null;
  onchange();
  return card("Simulator: sample", chooser, place);
}

async function simulator() {
  const [settings, newest, { library_id }] = await Promise.all([
    simulatorSettings(),
    api.newestLibraries(),
    api.get("/instrument/sample"),
  ]);
  const inPlace = library_id && (await api.record(library_id).catch(() => null)); // it may have been deleted
  const libraries = inPlace ? [inPlace, ...newest.filter(({ id }) => id !== library_id)] : newest;
  return [
    sample(libraries),

    settings && [
      card("Simulator: channels", channelsForm(settings)),
      card("Simulator: noise", noiseForm(settings)),
      card("Simulator: faults", faultSwitches(await api.get("/instrument/faults"))),
    ],
  ];
}

export async function instrument({ signal }) {
  const [first, [going]] = await Promise.all([api.get("/instrument"), api.list("/alignments", { status: "running" })]);
  const [about, ages, check] = [stack(), h("div"), h("span")];
  const show = (now) => {
    refresh(about, state(now));
    refresh(ages, calibrations(now));
    refresh(check, checkTag(now));
  };
  show(first);
  whenPolled(show, signal);
  return [
    heading("Instrument", {
      record: first,
      actions: linkButton(address("/calibrations/new", { kind: "check" }), "Run the daily check", "primary"),
    }),
    checkWatch(first.check, signal),
    columns(
      "aside",
      stack(alignment(going, signal), card(["Calibration", check, link("#/calibrations", "History")], ages)),
      stack(card("State", about, doctor()), first.simulated && (await simulator())),
    ),
  ];
}
