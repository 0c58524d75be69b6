// What stands between an operator and a measurement: a failed check, or a design that is out of date.

import { address, addressOf, go } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { everySoOften, whenPolled } from "../status.js";
import { action, linkButton, notice, row, stack } from "../ui.js";
import * as words from "../words.js";

/** `onOverridden` gets the new state of the check. */
function checkNotice(check, onOverridden) {
  if (!["failed", "overridden"].includes(check.state)) return null;
  const see = linkButton(addressOf(check.calibration_id), "See what failed");
  const again = linkButton(address("/calibrations/new", { kind: "check" }), "Run the check", "primary");
  const detail = words.plainly(check.detail.replace(/ \(calibration-\w+\)/g, ""));
  if (check.state === "overridden")
    return notice("warn", stack(h("p", h("b", "A failed check is overridden. "), detail), row(again, see)));
  const override = async (why) => onOverridden(await api.post("/instrument/override", why));
  const overriding = forms.advanced(
    "Override it",
    forms.form("Override, and mark every result", override, forms.reasonField()),
  );
  return notice("bad", stack(h("p", h("b", "The instrument failed its check. "), detail), row(again, see), overriding));
}

/** Follows the instrument's check. It is drawn again only on a change, so that a reason can be typed. */
export function checkWatch(first, signal, onChange = () => {}) {
  const place = stack();
  let shown;
  function show(check) {
    if (shown === check.detail) return;
    shown = check.detail;
    fill(place, checkNotice(check, show));
    onChange(check);
  }
  show(first);
  whenPolled((instrument) => show(instrument.check), signal);
  return place;
}

export const rebuild = (design, body) => api.post(`${api.pathOf(design.id)}/rebuild`, body);

/** `useInstead` gets the id of the design that replaces it. */
export function designNotice(design, useInstead) {
  if (!design.replaced_by && !design.outdated.length) return null;
  const step = design.replaced_by
    ? action("Use the newer design", () => useInstead(design.replaced_by), "primary")
    : action("Bring it up to date", async () => useInstead((await rebuild(design)).id), "primary");
  const title = design.replaced_by ? "This design has been replaced. " : "This design is out of date. ";
  return notice(design.fits ? "warn" : "bad", stack(h("p", h("b", title), design.outdated.join(" ")), step));
}

/** Both notices, kept fresh. `onBlocked` hears whether the service would refuse to measure. */
export function readiness(instrument, design, signal, useInstead, onBlocked) {
  const [aboutDesign, blocks] = [stack(), {}];
  const block = (cause) => onBlocked(Object.values(Object.assign(blocks, cause)).some(Boolean));
  let shown;
  function show(now) {
    if (!now || shown === now.replaced_by + now.outdated) return;
    shown = now.replaced_by + now.outdated;
    fill(aboutDesign, designNotice(now, useInstead));
    block({ design: !now.fits });
  }
  show(design);
  // From the list, which is much smaller than the design itself.
  const listed = () => api.list("/designs", { model_id: design.model_id, hidden: true });
  everySoOften(async () => show((await listed()).find(({ id }) => id === design.id)), signal);
  return [checkWatch(instrument.check, signal, ({ state }) => block({ check: state === "failed" })), aboutDesign];
}

export const toScreen = (path) => (design) => go(address(path, { design }));
