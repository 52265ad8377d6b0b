// Runs before a page's own scripts, and keeps track of what may still bring content.
(() => {
  const KEY = Symbol.for("crawler.watch");
  if (window !== top || window[KEY]) return;
  const { setTimeout, clearTimeout, setInterval, clearInterval } = window;
  const now = performance.now.bind(performance);

  // A timer that keeps setting itself again is a clock or a carousel.
  const MAX_CHAIN = 3;
  const timers = new Map();
  const intervals = new Set();
  let chain = 0;
  let changes = 0;

  window.setTimeout = (action, delay, ...rest) => {
    if (typeof action !== "function") return setTimeout(action, delay, ...rest);
    const link = chain + (delay > 20);
    const id = setTimeout(() => {
      timers.delete(id);
      chain = link;
      try {
        action.apply(window, rest);
      } finally {
        chain = 0;
      }
    }, delay);
    timers.set(id, { due: now() + (+delay || 0), repeats: link > MAX_CHAIN });
    return id;
  };
  window.setInterval = (...given) => {
    const id = setInterval(...given);
    intervals.add(id);
    return id;
  };
  const clearing = (clear) => (id) => {
    timers.delete(id);
    intervals.delete(id);
    clear(id);
  };
  window.clearTimeout = clearing(clearTimeout);
  window.clearInterval = clearing(clearInterval);

  // New digits in old text are a clock again.
  const words = (nodes) => Array.from(nodes, (node) => node.textContent).join("").replace(/\d+/g, "");
  const isText = (node) => node.nodeType === Node.TEXT_NODE;
  const isTick = ({ type, target, oldValue, addedNodes, removedNodes }) =>
    type === "characterData"
      ? words([target]) === oldValue.replace(/\d+/g, "")
      : [...addedNodes, ...removedNodes].every(isText) && words(addedNodes) === words(removedNodes);
  const observer = new MutationObserver((records) => {
    changes += !records.every(isTick);
  });
  const WATCHED = { subtree: true, childList: true, characterData: true, characterDataOldValue: true };
  observer.observe(document, WATCHED);

  const watch = { hasShadows: false };
  const { attachShadow } = Element.prototype;
  Element.prototype.attachShadow = function (options) {
    const root = attachShadow.call(this, options);
    watch.hasShadows = true;
    observer.observe(root, WATCHED);
    return root;
  };

  // What the page did in the next few milliseconds, and what it still plans.
  watch.listen = async (milliseconds, selector) => {
    const before = changes;
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    const waits = [...timers.values()].filter((timer) => !timer.repeats).map((timer) => timer.due - now());
    return {
      busy: changes !== before || document.readyState === "loading",
      next_timer: waits.length ? Math.max(0, waits.reduce((a, b) => Math.min(a, b))) / 1000 : null,
      ticking: intervals.size > 0 || timers.size > waits.length,
      characters: watch.hasShadows ? null : (document.body?.innerText ?? "").trim().length,
      found: !selector || document.querySelector(selector) !== null,
    };
  };

  // Many apps scroll a panel, not the window. Returns how much there is to scroll through.
  watch.scroll = () => {
    const scrolls = (each) => each.scrollHeight > each.clientHeight && /auto|scroll/.test(getComputedStyle(each).overflowY);
    const area = (each) => each.clientWidth * each.clientHeight;
    const [panel] = [...document.querySelectorAll("body, body *")].filter(scrolls).sort((a, b) => area(b) - area(a));
    let height = 0;
    for (const each of [document.scrollingElement, panel].filter(Boolean)) {
      each.scrollTo({ top: each.scrollHeight, behavior: "instant" });
      height += each.scrollHeight;
    }
    return [height, document.getElementsByTagName("*").length];
  };
  Object.defineProperty(window, KEY, { value: watch });
})();
