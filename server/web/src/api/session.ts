// The tab's credentials. They go in a header and never in a cookie, so no other site can use them.

import { useSyncExternalStore } from "react";

export interface Session {
  /** The Authorization header, or empty. */
  authorization: string;
  /** Set while the person must sign in, to the reason if there is one to show. */
  signInNotice?: string;
}

// In the tab's session storage. A tab that is duplicated or opened from this one gets a copy.
const AUTHORIZATION_KEY = "berth.authorization";
const ID_KEY = "berth.session";
// In local storage, where the tabs with a copy see it, even those that are away at the time.
const ENDED_IDS_KEY = "berth.ended-sessions";
const MOST_ENDED_IDS = 100;

const endedIds = (): string[] => localStorage.getItem(ENDED_IDS_KEY)?.split(" ") ?? [];

function storedAuthorization(): string {
  const id = sessionStorage.getItem(ID_KEY);
  if (id && endedIds().includes(id)) sessionStorage.removeItem(AUTHORIZATION_KEY);
  return sessionStorage.getItem(AUTHORIZATION_KEY) ?? "";
}

let current: Session = { authorization: storedAuthorization() };

/** Asks the storage each time: a page that Back restores has slept through any sign-out. */
export function session(): Session {
  const authorization = storedAuthorization();
  if (authorization !== current.authorization) {
    current = authorization ? { authorization } : { authorization, signInNotice: "" };
  }
  return current;
}

const listeners = new Set<() => void>();

function notify(): void {
  for (const listener of listeners) listener();
}

addEventListener("pageshow", notify);
addEventListener("storage", notify);

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useSession = (): Session => useSyncExternalStore(subscribe, session);

function set(next: Session): void {
  current = next;
  sessionStorage.setItem(AUTHORIZATION_KEY, next.authorization);
  notify();
}

export function signIn(authorization: string): void {
  sessionStorage.setItem(ID_KEY, crypto.getRandomValues(new Uint32Array(2)).join("-"));
  set({ authorization });
}

export function signOut(notice = ""): void {
  const id = sessionStorage.getItem(ID_KEY);
  if (id) localStorage.setItem(ENDED_IDS_KEY, [...endedIds(), id].slice(-MOST_ENDED_IDS).join(" "));
  sessionStorage.removeItem(ID_KEY);
  set({ authorization: "", signInNotice: notice });
}

export function basicAuthorization(user: string, password: string): string {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  return `Basic ${btoa(String.fromCharCode(...bytes))}`;
}
