// Builds elements. A string only ever becomes text, so a name from a file cannot become markup.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("a.button", { href, onclick }, ...children)`. Attributes are optional; false and null leave a thing out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/** Fills only on a change, which keeps the focus in place and spares a screen reader the repeats. */
export function refresh(element, ...children) {
  const next = h("div", children);
  if (next.innerHTML !== element.innerHTML) fill(element, [...next.childNodes]);
}

const ICONS = {
  check: "M5 12.5l4.5 4.5L19 7.5",
  question: "M8.5 9a3.5 3.5 0 1 1 5.3 3c-1.2.7-1.8 1.3-1.8 2.6M12 18.4v.1",
  cross: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  dash: "M6 12h12",
  alert: "M12 6v7.5M12 18v.1",
  stop: "M7.5 7.5h9v9h-9z",
  play: "M8.5 6l10 6-10 6z",
  bars: "M6 7h12M6 12h8M6 17h4",
  peak: "M3 17h3l2.5-11 2.5 11h2l2-6 2 6h4",
  upload: "M12 15V4M7.5 8.5L12 4l4.5 4.5M4 15v4h16v-4",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}
