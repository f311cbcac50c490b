// Which parts of the page cannot be kept up to date just now, and why.

import { useEffect, useSyncExternalStore } from "react";

const reasons = new Map<object, string>();
const listeners = new Set<() => void>();
let retries = 0;

function notify(): void {
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Has the page's notice give this reason, for as long as there is one. */
export function useStaleBecause(reason?: string): void {
  useEffect(() => {
    if (reason === undefined) return;
    const part = {};
    reasons.set(part, reason);
    notify();
    return () => {
      reasons.delete(part);
      notify();
    };
  }, [reason]);
}

/** The latest reason. */
export const useStaleness = (): string | undefined =>
  useSyncExternalStore(subscribe, () => [...reasons.values()].at(-1));

/** Has every part of the page ask again at once. */
export function retryAll(): void {
  retries += 1;
  notify();
}

export const useRetries = (): number => useSyncExternalStore(subscribe, () => retries);
