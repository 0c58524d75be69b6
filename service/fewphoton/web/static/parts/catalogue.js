// Renaming, hiding and deleting a library, a model, a design or a batch.

import { address, again, go } from "../address.js";
import * as api from "../api.js";
import { fill, h } from "../dom.js";
import * as forms from "../forms.js";
import { action, hint, link, notice, row, stack } from "../ui.js";

/** For a list that leaves hidden ones out. */
export const hiddenSwitch = (path, { hidden }) =>
  hidden ? link(address(path), "Leave out hidden ones") : link(address(path, { hidden: true }), "Show hidden ones");

/** `afterwards` is where to go once it is deleted. `deletes` says what that removes. */
export function upkeep(record, afterwards, deletes) {
  const change = (changes) => api.patch(record.id, changes).then(again);
  const asking = stack();
  const remove = () => api.remove(api.pathOf(record.id)).then(() => go(afterwards));
  const ask = () =>
    fill(
      asking,
      notice(
        "warn",
        stack(
          `Delete ${deletes} for good?`,
          action("Yes, delete", remove),
          action("No", () => fill(asking)),
        ),
      ),
    );
  return h(
    "section.card.actions",
    forms.advanced(
      "Rename, hide or delete",
      forms.form("Rename", change, forms.textField("New name", "name", { value: record.name, required: true })),
      hint("Hiding takes it out of lists, and changes no result. Only what nothing rests on can be deleted."),
      row(
        action(record.hidden ? "Show it in lists" : "Hide", () => change({ hidden: !record.hidden })),
        action("Delete…", ask),
      ),
      asking,
    ),
  );
}
