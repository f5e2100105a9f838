"use strict";

const atEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 8;
const hasSelection = (part) =>
  !getSelection().isCollapsed && part.contains(getSelection().anchorNode);
const newest = new WeakMap();

// A log shows a moving tail, so it holds still while someone reads further up or selects in it.
function follow(log) {
  if (newest.has(log) && atEnd(log) && !hasSelection(log)) {
    log.textContent = newest.get(log);
    newest.delete(log);
    log.scrollTop = log.scrollHeight;
  }
}

for (const log of document.querySelectorAll(".log")) {
  log.scrollTop = log.scrollHeight;
  log.addEventListener("scroll", () => follow(log));
  document.addEventListener("selectionchange", () => follow(log));
}

document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const part = detail.target;
  const fresh = detail.fragment.firstElementChild;
  fresh.removeAttribute("hx-swap-oob");
  if (part.matches(".log")) {
    detail.shouldSwap = false;
    if ("unread" in fresh.dataset) return; // what was read before stays
    newest.set(part, fresh.textContent);
    follow(part);
  } else if (part.innerHTML === fresh.innerHTML) {
    detail.shouldSwap = false; // it keeps its focus and selection
  }
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  document.getElementById("offline").hidden = Boolean(detail.successful);
});

document.querySelector(".is-invalid")?.focus();
