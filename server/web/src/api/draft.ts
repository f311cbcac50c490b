// The job file that somebody has pasted. It outlasts Back and a sign-in that expires, in this tab.

interface Draft {
  text: string;
  /** Empty if nobody was signed in. */
  user: string;
  lastSignOut: string | null;
}

const DRAFT_KEY = "berth.draft";
// In local storage, where the tabs that have a copy of the draft see it change.
const SIGN_OUT_KEY = "berth.last-sign-out";

function storedDraft(): Draft | undefined {
  const draft = JSON.parse(sessionStorage.getItem(DRAFT_KEY) ?? "null") as Draft | null;
  if (draft?.lastSignOut === localStorage.getItem(SIGN_OUT_KEY)) return draft;
  sessionStorage.removeItem(DRAFT_KEY);
  return undefined;
}

addEventListener("pageshow", storedDraft);
addEventListener("storage", storedDraft);

export function loadDraft(user: string): string | undefined {
  const draft = storedDraft();
  return !draft?.user || draft.user === user ? draft?.text : undefined;
}

export function saveDraft(text: string, user: string): void {
  const draft: Draft = { text, user, lastSignOut: localStorage.getItem(SIGN_OUT_KEY) };
  try {
    sessionStorage.setItem(DRAFT_KEY, JSON.stringify(draft));
  } catch {
    // It is too large to keep, and an older one must not come back in its place.
    sessionStorage.removeItem(DRAFT_KEY);
  }
}

/** For somebody who leaves on purpose. */
export function discardDrafts(): void {
  localStorage.setItem(SIGN_OUT_KEY, crypto.getRandomValues(new Uint32Array(2)).join("-"));
  storedDraft();
}
