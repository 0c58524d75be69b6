// The sessions of continuous measuring, and one of them whole.

import { address } from "../address.js";
import * as api from "../api.js";
import { h, refresh } from "../dom.js";
import { backTo, historyKinds, labelFacts, recordList, sampleOf, searchFields, timeOf } from "../parts/records.js";
import { alarmNotice, strip } from "../parts/strip.js";
import {
  attempt,
  card,
  download,
  errorPlace,
  facts,
  heading,
  linkButton,
  linkTo,
  marks,
  printButton,
  row,
  stack,
  stateTag,
} from "../ui.js";
import * as words from "../words.js";

const LAYOUT = {
  Started: timeOf,
  Sample: sampleOf,
  State: stateTag,
  "#Results": (one) => words.count(one.n_runs),
  "#Alarms": (one) => (one.expect || one.limits.length ? words.count(one.n_alarms) : words.NONE),
  Marks: (one) => row(marks(one)),
};

export async function monitors({ query, signal }) {
  return [
    heading("History"),
    historyKinds("/monitors"),
    await recordList({
      path: "/monitors",
      query,
      signal,
      fields: searchFields(query),
      layout: LAYOUT,
      noun: "session",
    }),
  ];
}

function limitInWords({ chemical, at_least, at_most }, { property, unit }) {
  const inWords = (bound) => (chemical ? words.percent(bound) : words.withUnit(bound, unit, 6));
  const bounds = [
    at_least !== null && `at least ${inWords(at_least)}`,
    at_most !== null && `at most ${inWords(at_most)}`,
  ];
  return h("div", `${chemical || property}: ${bounds.filter(Boolean).join(", ")}`);
}

export async function monitor({ id, signal }) {
  const shown = await api.record(id);
  const design = await api.record(shown.design_id);
  const [alarm, about, error] = [stack(), h("div"), errorPlace()];
  function onMonitor(now) {
    refresh(alarm, alarmNotice(now));
    refresh(
      about,
      facts([
        ...labelFacts(now),
        ["State", [stateTag(now), now.error && ` ${now.error}`]],
        ["Results", `${words.count(now.n_runs)}, one every ${words.seconds(now.interval_s)}`],
        ["Expected", now.expect],
        ["Limits", now.limits.length > 0 && now.limits.map((limit) => limitInWords(limit, design))],
        ["Design", linkTo(design.id, words.nameOf(design))],
      ]),
    );
  }
  const { chart, ended } = strip(shown, await api.record(design.model_id), signal, { onMonitor, whole: true });
  attempt({}, error, () => ended);
  const actions = [
    linkButton(address("/history", { monitor_id: id }), "Its runs"),
    shown.n_alarms > 0 && linkButton(address("/history", { monitor_id: id, alarm: true }), "Its alarms"),
    download("CSV", "/exports/runs", { monitor_id: id }),
    printButton(),
  ];
  const title = `Continuous measuring${shown.sample && `: ${shown.sample}`}`;
  return [
    heading(title, { back: backTo("/monitors"), about: words.when(shown.created_at), record: shown, actions }),
    alarm,
    error,
    card("Results over time", chart),
    card("Session", about),
  ];
}
