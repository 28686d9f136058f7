// Living in a JupyterLab notebook, which has its own uses for the keys and for scrolling.

import { h } from "./dom.js";

/** JupyterLab would take keys such as 1, x and Ctrl+Z as its commands. It may always save. */
export function keepKeys(event) {
  const isField = event.target.matches("input");
  const isShortcut = event.ctrlKey || event.metaKey;
  const key = event.key.toLowerCase();
  const isUndo = isShortcut && ["z", "y"].includes(key);
  const isCommand = isShortcut ? !isUndo : event.shiftKey && key === "enter";
  if (isUndo) confineUndo(event.target);
  if (!(isCommand && (!isField || key === "s"))) event.stopPropagation();
}

/** A page has one history of edits, so an undo too many would go on into a cell's code. */
function confineUndo(field) {
  const refuse = (event) => {
    if (!event.inputType.startsWith("history") || event.composedPath()[0] === field) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("beforeinput", refuse, true);
  setTimeout(() => removeEventListener("beforeinput", refuse, true));
}

/** While it is on the page, it hides the still version that `views/static.py` puts after a view. */
export function liveStyle() {
  return h(
    "style",
    `.jp-OutputArea-child:has(.wb-view) + .jp-OutputArea-child:has(> * > .wb-still),
     .wb-still:not(.jp-OutputArea *) { display: none }
     .jp-OutputArea .wb-view { --room: calc(100vh - 150px); scroll-margin: 8px }`,
  );
}

/** Shift+Enter holds the next cell in place, so a view that appears would grow out of the top. */
export function revealOnceDrawn(host) {
  const observer = new ResizeObserver(() => {
    if (!host.offsetHeight) return;
    observer.disconnect();
    const cell = host.closest(".jp-Cell");
    const wasJustRun = cell?.matches(".jp-mod-active, :has(+ .jp-mod-active)");
    const { top, bottom } = host.getBoundingClientRect();
    if (wasJustRun && bottom > -innerHeight / 2 && top < innerHeight)
      host.scrollIntoView({ block: "nearest" });
  });
  observer.observe(host);
}
