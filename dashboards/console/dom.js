// Elements from data. Strings only ever become text nodes, so nothing that a device sends can be markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Attributes */

/** @param {Child[]} children */
const present = (children) => children.filter((child) => typeof child === "string" || child instanceof Node);

/**
 * An attribute `onclick` is a listener, one named `--x` is a CSS variable, and one that is false is left out.
 * @template {Element & ElementCSSInlineStyle} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value === false || value === undefined) continue;
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A `div` of a class. @param {string} name @param {Child[]} children */
export const box = (name, ...children) => el("div", { class: name }, ...children);

/** A `span` of a class. @param {string} name @param {Child[]} children */
export const span = (name, ...children) => el("span", { class: name }, ...children);

/** @param {Element} parent @param {Child[]} children */
export const replace = (parent, ...children) => parent.replaceChildren(...present(children));

/** Gives `old` the state of `node`, and says whether that makes their tags alike. @param {Element} old @param {Element} node */
function takeState(old, node) {
  for (const name of ["aria-current", "aria-expanded", "aria-pressed", "disabled"]) {
    const value = node.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  return old.cloneNode().isEqualNode(node.cloneNode());
}

/**
 * Like `replace`, but keeps the nodes that have not changed, and with them the focus and any selected text. A node
 * that is kept keeps its listeners too, so those must depend on nothing but its attributes other than its state.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function refresh(parent, ...children) {
  const wanted = present(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old instanceof Element && node instanceof Element && takeState(old, node))
      refresh(old, ...node.childNodes);
    else old.replaceWith(node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}
