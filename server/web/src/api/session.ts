// The tab's credentials. They go in a header and never in a cookie, so no other site can use them.

import { useSyncExternalStore } from "react";

export interface Session {
  /** The Authorization header, or empty. */
  authorization: string;
  /** Set while the person must sign in, to the reason if there is one to show. */
  signInNotice?: string;
}

const KEY = "berth.authorization";
const listeners = new Set<() => void>();
let current: Session = { authorization: sessionStorage.getItem(KEY) ?? "" };

function set(session: Session): void {
  current = session;
  sessionStorage.setItem(KEY, session.authorization);
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const session = (): Session => current;
export const useSession = (): Session => useSyncExternalStore(subscribe, session);
export const signIn = (authorization: string): void => set({ authorization });
export const signOut = (notice = ""): void => set({ authorization: "", signInNotice: notice });

export function basicAuthorization(user: string, password: string): string {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  return `Basic ${btoa(String.fromCharCode(...bytes))}`;
}
