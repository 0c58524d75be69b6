// A calibration's outcome and what follows from it, and the history of all of them.

import { address, again } from "../address.js";
import * as api from "../api.js";
import { h } from "../dom.js";
import { spectrumAndFit } from "../figures.js";
import * as forms from "../forms.js";
import { recordList, timeOf } from "../parts/records.js";
import { plot } from "../plot.js";
import { card, facts, heading, hint, linkButton, notice, progress, row, stateTag, table, tag } from "../ui.js";
import * as words from "../words.js";
import { BACK, KINDS } from "./calibrating.js";

const TITLES = {
  ...Object.fromEntries(Object.entries(KINDS).map(([kind, { title }]) => [kind, title])),
  connections: "Connection test",
  override: "Override",
};
const STANDINGS = {
  in_force: ["done", "check", "In force"],
  superseded: ["cancelled", "dash", "Superseded"],
  unconfirmed: ["warn", "alert", "Not confirmed"],
  withdrawn: ["cancelled", "cross", "Withdrawn"],
};
const change = (value) => `${value > 0 ? "+" : ""}${words.share(value)}`;
const READINGS = {
  shift_channels: ["Shift of the axis", (value) => `${value.toFixed(2)} channels`],
  throughput_change: ["Change in signal", change],
  dark_change: ["Change in dark rate", change],
};

function standing(one) {
  if (one.standing) return tag(...STANDINGS[one.standing]);
  return stateTag({ status: one.passed === null ? one.status : one.passed ? "pass" : "fail" });
}

function decisions({ id, kind, standing: now, confirmed, withdrawn }) {
  const deciding = (verb, button, about) =>
    forms.form(
      button,
      (why) => api.post(`${api.pathOf(id)}/${verb}`, why).then(again),
      hint(about),
      forms.reasonField(),
    );
  const made = facts([
    [kind === "override" ? "Decided" : "Confirmed", confirmed && words.decided(confirmed)],
    ["Withdrawn", withdrawn && words.decided(withdrawn)],
  ]);
  const withdrawing = deciding(
    "withdraw",
    "Withdraw",
    "The calibration before it is then in force again. Results that used it stay as they are.",
  );
  return [
    (confirmed || withdrawn) && card("Decisions", made),
    now === "unconfirmed" &&
      card(
        "If the value is right",
        deciding("confirm", "Confirm, and put it in force", "Do this only if you know why it has changed so much."),
      ),
    ["in_force", "superseded"].includes(now) &&
      h("section.card", forms.advanced("Withdraw this calibration", withdrawing)),
  ];
}

function nextStep({ kind, standing: now, passed }) {
  const guide = (to, text) => linkButton(address("/calibrations/new", { kind: to }), text, "primary");
  if (now === "unconfirmed" || (kind === "check" && !passed)) return guide(kind, "Measure it again");
  if (kind === "check") return linkButton("#/measure", "Go to Measure", "primary");
  if (now !== "in_force") return null;
  const { next } = KINDS[kind];
  return [
    next && guide(next, `Next: ${KINDS[next].title}`),
    linkButton("#/designs", "Bring the designs up to date", next ? "" : "primary"),
  ];
}

function outcome(done) {
  const doubted = ["unconfirmed", "withdrawn"].includes(done.standing) || done.kind === "override";
  const readings = {
    Reading: (one) => [h("b", READINGS[one.name][0]), one.advice && hint(one.advice)],
    "#Found": (one) => READINGS[one.name][1](one.value),
    "#Limit": (one) => `± ${READINGS[one.name][1](one.limit).replace("+", "")}`,
    "#State": (one) => (one.passed ? tag("done", "check", "Passed") : tag("failed", "alert", "Failed")),
  };
  const bands = {
    "#Band (cm⁻¹)": (one) => one.tabulated_cm1.toFixed(1),
    "#Found at": (one) => one.found_cm1.toFixed(1),
    "#Off after the fit": (one) => one.residual_cm1.toFixed(1).replace(/^-0\.0$/, "0.0"),
  };
  const matches = { Chemical: (one) => one.chemical, "#Explained by the library": (one) => words.share(one.explained) };
  return [
    notice(
      done.passed === false ? "bad" : doubted ? "warn" : "good",
      words.plainly(done.outcome),
      done.passed === false && h("b", " A failure stops all runs until it is cleared or overridden."),
      done.standing === "unconfirmed" && [h("b", " It is not in force. "), done.doubt],
    ),
    row(done.standing && standing(done), nextStep(done)),
    done.readings.length > 0 && card("Readings", table(done.readings, readings)),
    done.matches.length > 0 && card("Recordings", table(done.matches, matches)),
    done.spectrum_hz.length > 0 &&
      card(
        words.sentence(done.standard),
        plot("The standard's spectrum", spectrumAndFit(done)),
        done.bands.length > 0 && table(done.bands, bands),
      ),
    decisions(done),
  ];
}

export async function calibration({ id, signal }) {
  const shown = await api.record(id);
  const actions = shown.kind in KINDS && linkButton(address("/calibrations/new", { kind: shown.kind }), "Start over");
  return h(
    "div.narrow",
    heading(TITLES[shown.kind], { back: BACK, about: words.whenAndWho(shown), record: shown, actions }),
    progress(shown, signal, "Measuring", outcome),
  );
}

export async function calibrations({ query, signal }) {
  const fields = forms.selectField("Kind", "kind", [["", "Any"], ...Object.entries(TITLES)], { value: query.kind });
  const layout = {
    Time: (one) => [timeOf(one), hint(words.who(one))],
    What: (one) => [h("b", TITLES[one.kind]), hint(words.plainly(one.outcome || one.error))],
    State: standing,
  };
  return [
    heading("Calibrations and checks", { back: BACK }),
    await recordList({ path: "/calibrations", query, signal, fields, layout, noun: "record" }),
  ];
}
