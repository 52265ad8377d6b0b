// The page as HTML, with what web components show put in place. Null if it is longer than the limit.
(limit) => {
  const root = document.documentElement;
  if (!root) return "";
  for (const each of root.querySelectorAll("noscript")) each.remove();

  // Copies in a document without a window run no code and load nothing.
  const inert = document.implementation.createHTMLDocument("");
  const flatten = (node) => {
    const copy = inert.importNode(node, false);
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    for (const child of assigned.length ? assigned : (node.shadowRoot ?? node).childNodes) {
      copy.appendChild(flatten(child));
    }
    return copy;
  };
  const hasShadows = Array.prototype.some.call(root.querySelectorAll("*"), (each) => each.shadowRoot);
  const html = "<!DOCTYPE html>" + (hasShadows ? flatten(root) : root).outerHTML;
  return html.length > limit ? null : html.toWellFormed();
}
