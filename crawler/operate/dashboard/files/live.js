// Keeps a page that is marked as live up to date. The server draws everything; this only swaps it in.
"use strict";

const PERIOD_MS = 2000;

function isBeingRead(main) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && main.contains(selection.anchorNode);
  return selected || main.querySelector(":active, :focus-visible") !== null;
}

async function refresh() {
  const main = document.querySelector("main[data-live]");
  if (!main) return;
  const began = performance.now();
  if (!document.hidden) {
    const offline = document.getElementById("offline");
    try {
      const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
      const fresh = page.querySelector("main");
      offline.hidden = fresh !== null;
      if (fresh && !isBeingRead(main)) {
        main.replaceWith(fresh);
        document.title = page.title;
      }
    } catch {
      offline.hidden = false;
    }
  }
  // A slow store is asked less often.
  setTimeout(refresh, Math.max(PERIOD_MS, 4 * (performance.now() - began)));
}

setTimeout(refresh, PERIOD_MS);
