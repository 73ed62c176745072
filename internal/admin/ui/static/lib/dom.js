// Views describe elements, and render makes the document match. It changes only what
// differs, so focus, selection and typing outlast a refresh. A string is always text.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Props */
/** @typedef {View | string | number | false | null | undefined | Content[]} Content */

export class View {
  /** @param {string} tag @param {Props} props @param {Content[]} content */
  constructor(tag, props, content) {
    this.tag = tag;
    this.props = props;
    this.content = content;
  }
}

/**
 * Describes an element. The prop "key" identifies it among siblings that come and go.
 * @param {string} selector A tag with any classes, such as "p.hint".
 * @param {Props | Content} [first]
 * @param {...Content} content
 */
export function h(selector, first, ...content) {
  const [tag, ...classes] = selector.split(".");
  const hasProps = first?.constructor === Object;
  const props = hasProps ? { .../** @type {Props} */ (first) } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || undefined;
  return new View(tag, props, hasProps ? content : [/** @type {Content} */ (first), ...content]);
}

/** @typedef {{node: ChildNode, view: View | string}} Drawn */
/** @type {WeakMap<Element, Map<string, Drawn>>} */
const drawnIn = new WeakMap();

/** Makes content the children of parent. @param {Element} parent @param {Content} content */
export function render(parent, content) {
  const focused = document.activeElement;
  patchChildren(parent, content);
  if (focused !== document.activeElement && (focused instanceof HTMLElement || focused instanceof SVGElement)) {
    focused.focus({ preventScroll: true }); // A row that has moved loses it.
  }
}

/** @param {Element} parent @param {Content} content */
function patchChildren(parent, content) {
  const before = drawnIn.get(parent) ?? new Map();
  /** @type {Map<string, Drawn>} */
  const after = new Map();
  for (const [key, view] of flatten(content, "", new Map())) {
    after.set(key, { node: patch(parent, before.get(key), view), view });
  }
  for (const [key, { node }] of before) {
    if (!after.has(key)) node.remove();
  }
  let cursor = parent.firstChild;
  for (const { node } of after.values()) {
    if (node === cursor) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
  drawnIn.set(parent, after);
}

/**
 * Names each child by its place and its tag, so that a sibling's absence does not shift it.
 * @param {Content} content @param {string} place @param {Map<string, View | string>} into
 */
function flatten(content, place, into) {
  if (Array.isArray(content)) {
    content.forEach((child, i) => flatten(child, `${place}/${child instanceof View ? (child.props.key ?? i) : i}`, into));
  } else if (content || content === 0) {
    const key = content instanceof View ? `${place} ${content.tag}` : place;
    into.set(into.has(key) ? `${key} ${into.size}` : key, content instanceof View ? content : String(content));
  }
  return into;
}

/** @param {Element} parent @param {Drawn | undefined} old @param {View | string} view @returns {ChildNode} */
function patch(parent, old, view) {
  if (typeof view === "string") {
    if (old && old.view !== view) old.node.nodeValue = view;
    return old?.node ?? document.createTextNode(view);
  }
  const namespace = view.tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = /** @type {Element} */ (old?.node ?? document.createElementNS(namespace, view.tag));
  const { props: oldProps, content: oldContent } = old?.view instanceof View ? old.view : new View(view.tag, {}, []);
  // An element that is described without content may be another render's parent. A select needs its options before its value.
  if (view.content.length + oldContent.length > 0) patchChildren(element, view.content);
  for (const name of Object.keys({ ...oldProps, ...view.props })) {
    if (name !== "key" && oldProps[name] !== view.props[name]) setProp(element, name, view.props[name]);
  }
  return element;
}

/** @param {Element} element @param {string} name @param {Props[string]} value */
function setProp(element, name, value) {
  if (name.startsWith("on") || name === "value" || name === "checked") {
    Reflect.set(element, name, value ?? "");
  } else if (value === undefined || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, String(value));
  }
}

/** Returns an element that is known to be there. @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
