// The page's own addresses, which follow the "#".

import { pathOf, search } from "./api.js";

export const address = (path, query) => `#${path}${search(query)}`;
export const addressOf = (id, query) => address(pathOf(id), query);

export function go(to) {
  if (to === location.hash) dispatchEvent(new Event("hashchange"));
  else location.hash = to;
}

export const goTo = (record) => go(addressOf(record.id));
export const again = () => go(location.hash);

/** Make a reload come back to this, without drawing the screen again. */
export const remember = (to) => history.replaceState(null, "", to);

/** A list's filters last while one of its records is looked at. */
export function rememberList(path, query) {
  remember(address(path, query));
  sessionStorage.setItem(`list ${path}`, address(path, query));
}

export const listAsLeft = (path) => sessionStorage.getItem(`list ${path}`) ?? address(path);
