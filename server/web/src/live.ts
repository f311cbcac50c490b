// Keeps what a view shows up to date.

import { useCallback, useEffect, useRef, useState, useSyncExternalStore } from "react";

export interface Live<Value> {
  /** The last answer, which outlasts an error. */
  value?: Value;
  error?: unknown;
  refresh: () => void;
}

const SHORTEST_PAUSE_MILLIS = 2000;
const LONGEST_PAUSE_MILLIS = 30_000;
// So that an open tab keeps the server busy for at most a twentieth of the time.
const PAUSE_PER_MILLI_OF_WORK = 20;

function subscribeToVisibility(listener: () => void): () => void {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

export const useIsVisible = (): boolean =>
  useSyncExternalStore(subscribeToVisibility, () => !document.hidden);

/**
 * Calls `load` again and again while the tab is visible, or with `once` until it succeeds. Starts
 * afresh when `key` changes.
 */
export function useLive<Value>(
  load: () => Promise<Value>,
  key = "",
  { once = false } = {},
): Live<Value> {
  const [answer, setAnswer] = useState<{ key: string; value?: Value; error?: unknown }>({ key });
  const [round, setRound] = useState(0);
  const isVisible = useIsVisible();
  const latestLoad = useRef(load);
  latestLoad.current = load;

  useEffect(() => {
    if (!isVisible) return;
    let isCurrent = true;
    let timer = 0;
    const ask = async (): Promise<void> => {
      const began = performance.now();
      try {
        const value = await latestLoad.current();
        if (isCurrent) setAnswer({ key, value });
        if (once) return;
      } catch (error) {
        if (isCurrent) setAnswer((last) => ({ ...(last.key === key && last), key, error }));
      }
      const fair = (performance.now() - began) * PAUSE_PER_MILLI_OF_WORK;
      const pause = Math.min(Math.max(fair, SHORTEST_PAUSE_MILLIS), LONGEST_PAUSE_MILLIS);
      if (isCurrent) timer = setTimeout(() => void ask(), pause);
    };
    void ask();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [key, once, round, isVisible]);

  const refresh = useCallback(() => setRound((last) => last + 1), []);
  return answer.key === key ? { value: answer.value, error: answer.error, refresh } : { refresh };
}

export interface Action {
  isBusy: boolean;
  error?: unknown;
  run: (work: () => Promise<void>) => void;
}

/** The progress of what a button sets off. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ isBusy: false });
  const run = (work: () => Promise<void>): void => {
    if (state.isBusy) return;
    setState({ isBusy: true });
    work().then(
      () => setState({ isBusy: false }),
      (error: unknown) => setState({ isBusy: false, error }),
    );
  };
  return { ...state, run };
}
