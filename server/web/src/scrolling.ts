// Back, Forward and a reload return to where the page was scrolled. The browser's own attempt fails,
// since a view is short until its answers have come.

const USER_INPUTS = ["wheel", "touchstart", "keydown", "pointerdown"];

/** Names the present entry of the history. */
function storageKey(): string {
  const state = history.state as { entry?: number } | null;
  const entry = state?.entry ?? Math.random();
  if (entry !== state?.entry) history.replaceState({ ...state, entry }, "");
  return `berth.scroll.${entry}`;
}

/** Where to scroll to as the view grows, until the person takes over. */
let goal: number | undefined;

function approachGoal(): void {
  if (goal) scrollTo(0, goal);
}

function restore(): void {
  const stored = sessionStorage.getItem(storageKey());
  if (stored === null) return;
  goal = Number(stored);
  scrollTo(0, goal);
}

function remember(): void {
  if (goal !== undefined && scrollY > goal + 1) goal = undefined;
  sessionStorage.setItem(storageKey(), String(goal ?? scrollY));
}

/** For just before a new entry is added to the history. */
export function leaveScrollPosition(): void {
  remember();
  goal = undefined;
}

export function keepScrollPositions(): void {
  history.scrollRestoration = "manual";
  addEventListener("scroll", remember);
  addEventListener("popstate", (event) => {
    if (!event.isTrusted) return;
    goal = undefined;
    restore();
  });
  for (const input of USER_INPUTS) addEventListener(input, () => (goal = undefined), true);
  new ResizeObserver(approachGoal).observe(document.body);
  restore();
}
