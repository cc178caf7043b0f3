// Builds elements, and updates the page in place. A string only ever becomes text.

const SVG_TAGS = new Set(['svg', 'path', 'rect', 'title']);
/** Characters that cannot be seen, or that reverse the text around them. */
const INVISIBLE = /[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu;

/** @typedef {(event: Event) => unknown} Listener */
/** @typedef {Record<string, string | number | boolean | null | undefined | Listener>} Attributes */

/**
 * Listeners are looked up when an event comes, so that `update` can swap them.
 * @type {WeakMap<EventTarget, Record<string, Listener>>}
 */
const listeners = new WeakMap();

/** @param {Event} event */
function dispatch(event) {
  if (event.currentTarget) listeners.get(event.currentTarget)?.[event.type]?.(event);
}

/** @param {Element} element @param {Record<string, Listener>} byType */
function listen(element, byType) {
  listeners.set(element, byType);
  for (const type of Object.keys(byType)) element.addEventListener(type, dispatch);
}

/**
 * `h('a.button', { href, onclick }, 'text')`. The attributes may be left out. A `data-key` lets
 * `update` recognise an element that has moved among its siblings.
 * @param {string} selector @param {Attributes | Child} [first] @param {Child[]} rest
 * @returns {Element}
 */
export function h(selector, first, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  /** @type {Record<string, Listener>} */
  const byType = {};
  if (first && typeof first === 'object' && !Array.isArray(first) && !(first instanceof Node)) {
    for (const [name, value] of Object.entries(first)) {
      if (typeof value === 'function') byType[name.slice('on'.length)] = value;
      else if (value === true) element.setAttribute(name, '');
      else if (value !== false && value != null) element.setAttribute(name, String(value));
    }
  } else {
    rest.unshift(first);
  }
  element.classList.add(...classes);
  listen(element, byType);
  for (const node of nodesOf(rest)) element.append(node);
  return element;
}

/** @param {Child} child @returns {Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child instanceof Node) return [child];
  if (child == null || child === '' || typeof child === 'boolean') return [];
  const spell = (/** @type {string} */ it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return [document.createTextNode(String(child).replace(INVISIBLE, spell))];
}

/** @param {Node} node */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return `${node.nodeName} ${node.getAttribute('data-key') ?? node.classList[0]}`;
}

/**
 * Makes `parent` hold `content`. Nodes that stay are kept, and with them focus, selection, scroll
 * positions and whatever is being typed.
 * @param {Element} parent @param {Child} content
 */
export function update(parent, content) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = nodesOf(content).map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    if (old) updateNode(old, fresh);
    return old ?? fresh;
  });
  for (const gone of [...spare.values()].flat()) gone.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} old @param {Node} fresh */
function updateNode(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old instanceof HTMLInputElement && fresh instanceof HTMLInputElement) {
    const isIdle = old !== document.activeElement;
    if (isIdle && old.defaultValue !== fresh.defaultValue) old.value = fresh.defaultValue;
    if (old.defaultChecked !== fresh.defaultChecked) old.checked = fresh.defaultChecked;
  }
  for (const name of old.getAttributeNames()) {
    // Whether a <details> is open is the reader's choice.
    if (!fresh.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  listen(old, listeners.get(fresh) ?? {});
  update(old, [...fresh.childNodes]);
}

/** One of the regions of index.html. @param {'sidebar' | 'toolbar' | 'view' | 'toasts'} id */
export function region(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** What the form that fired `event` holds, by name. @param {Event} event */
export function formValues(event) {
  const data = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
  return Object.fromEntries([...data].map(([name, value]) => [name, String(value)]));
}
