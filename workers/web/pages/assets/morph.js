// Bringing the page up to date in place, so that focus, scrolling, open parts and typed text stay.

/**
 * Makes `old` look like `fresh`. An element with `data-keep` is left alone while that value stays the same.
 * @param {Node} old
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    value === null ? old.removeAttribute(name) : old.setAttribute(name, value);
  }

  const byId = new Map(Array.from(old.children, (child) => [child.id, child]));
  let next = old.firstChild;
  /** @param {Node | null} end */
  const dropUpTo = (end) => {
    while (next && next !== end) {
      const dropped = next;
      next = next.nextSibling;
      dropped.remove();
    }
  };
  for (const child of Array.from(fresh.childNodes)) {
    const known = child instanceof Element && child.id ? byId.get(child.id) : next;
    if (known?.parentNode === old && identity(known) === identity(child)) {
      dropUpTo(known);
      next = known.nextSibling;
      morph(known, child);
    } else {
      old.insertBefore(child, next);
    }
  }
  dropUpTo(null);
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.nodeName} ${node.id} ${node.getAttribute("data-keep")}` : node.nodeName;
}
