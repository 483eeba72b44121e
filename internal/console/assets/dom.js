export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// idOf is for any element. The id property of a form with a field named "id" is that field.
export const idOf = (element) => element.getAttribute("id");

// morph makes a node like a fresh one, and changes only what differs. So focus,
// a selection, what is unfolded and what is being typed all stay as they are.
export function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "inert" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const children = [...fresh.childNodes];
  const partners = pair([...node.childNodes], children);
  const kept = new Set(partners);
  for (const child of [...node.childNodes]) if (!kept.has(child)) child.remove();
  let next = node.firstChild;
  children.forEach((child, i) => {
    const partner = partners[i];
    if (partner && partner === next) next = next.nextSibling;
    else node.insertBefore(partner ?? child, next);
    if (partner) morph(partner, child);
  });
}

// pair finds for each fresh node the old one with its id, or else the next of its kind.
function pair(old, fresh) {
  const kind = (node) => `${node.nodeName}#${idOf(node)}`;
  const elements = Map.groupBy(old.filter((node) => node.nodeType === Node.ELEMENT_NODE), kind);
  let previous;
  return fresh.map((node, i) => {
    // Text is paired only where it already is, as moving the nodes around it would take their focus.
    const here = i === 0 ? old[0] : previous?.nextSibling;
    if (node.nodeType === Node.ELEMENT_NODE) previous = elements.get(kind(node))?.shift();
    else previous = here?.nodeType === node.nodeType ? here : undefined;
    return previous;
  });
}
