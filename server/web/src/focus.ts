// Keeps the keyboard's place in a page that changes under it.

/** For an element that Tab does not reach. The next Tab goes to what is in it, or after it. */
export function focusOn(element: HTMLElement): void {
  if (!element.hasAttribute("tabindex") && element.tabIndex < 0) {
    element.tabIndex = -1;
    element.addEventListener("blur", () => element.removeAttribute("tabindex"), { once: true });
  }
  element.focus({ preventScroll: true });
}

/** When the element with the focus is removed, the nearest that is left around it takes over. */
export function keepFocusIn(root: HTMLElement): void {
  let lineage: HTMLElement[] = [];
  root.addEventListener("focusin", (event) => {
    lineage = event.composedPath().filter((each) => each instanceof HTMLElement);
  });
  new MutationObserver(() => {
    if (lineage[0]?.isConnected !== false || document.activeElement !== document.body) return;
    const survivor = lineage.find((each) => each.isConnected);
    if (survivor) focusOn(survivor);
    // Dialogs are outside the root, and the button that opened one may be gone when it closes.
  }).observe(document.body, { childList: true, subtree: true });
}
