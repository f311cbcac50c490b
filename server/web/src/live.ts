// Keeps what a view shows up to date.

import { useCallback, useEffect, useRef, useState, useSyncExternalStore } from "react";

import { mayPass, messageOf } from "./api/http";
import { useRetries, useStaleBecause } from "./staleness";

export { serverNow } from "./api/clock";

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
const OVERDUE_MILLIS = 8000;

function fairPause(workMillis: number): number {
  const fair = workMillis * PAUSE_PER_MILLI_OF_WORK;
  return Math.min(Math.max(fair, SHORTEST_PAUSE_MILLIS), LONGEST_PAUSE_MILLIS);
}

function subscribeToVisibility(listener: () => void): () => void {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

export const useIsVisible = (): boolean =>
  useSyncExternalStore(subscribeToVisibility, () => !document.hidden);

interface Answer<Value> {
  key: string;
  value?: Value;
  error?: unknown;
  /** Whether the next one is overdue. */
  isOverdue?: boolean;
}

async function settle<Value>(
  load: () => Promise<Value>,
): Promise<{ value: Value } | { error: unknown }> {
  try {
    return { value: await load() };
  } catch (error) {
    return { error };
  }
}

/**
 * Calls `load` again and again while the tab is visible, or with `once` until it succeeds. Starts
 * afresh when `key` changes. An answer that is overdue, or an error that may pass, brings up the
 * page's notice.
 */
export function useLive<Value>(
  load: () => Promise<Value>,
  key = "",
  { once = false, pauseMillis }: { once?: boolean; pauseMillis?: number } = {},
): Live<Value> {
  const [answer, setAnswer] = useState<Answer<Value>>({ key });
  const [round, setRound] = useState(0);
  const isVisible = useIsVisible();
  const latestLoad = useRef(load);
  latestLoad.current = load;

  const { value, error, isOverdue }: Answer<Value> = answer.key === key ? answer : { key };
  const retries = useRetries();
  const lateness = isOverdue && value !== undefined ? "The server is slow to answer." : undefined;
  useStaleBecause(mayPass(error) ? messageOf(error) : lateness);

  useEffect(() => {
    if (!isVisible) return;
    let isCurrent = true;
    let timer = 0;
    let lastWork = Infinity;
    const markOverdue = (last: Answer<Value>): Answer<Value> => ({ ...last, isOverdue: true });
    const ask = async (): Promise<void> => {
      const began = performance.now();
      timer = setTimeout(() => setAnswer(markOverdue), OVERDUE_MILLIS);
      const outcome = await settle(latestLoad.current);
      if (!isCurrent) return;
      clearTimeout(timer);
      setAnswer((last) => ({ value: last.key === key ? last.value : undefined, key, ...outcome }));
      const hasFailed = "error" in outcome;
      if (once && !hasFailed) return;
      // A failure, or one slow answer among quick ones, says that the server was away, not busy.
      const work = hasFailed ? 0 : performance.now() - began;
      const fair = fairPause(Math.min(work, lastWork));
      lastWork = work;
      timer = setTimeout(() => void ask(), hasFailed ? fair : (pauseMillis ?? fair));
    };
    void ask();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [key, once, pauseMillis, round, retries, isVisible]);

  const refresh = useCallback(() => setRound((last) => last + 1), []);
  return { value, error, refresh };
}

/** The value, or else the last that there was: what a filter offers outlasts a change of it. */
export function useLatest<Value>(value?: Value): Value | undefined {
  const latest = useRef(value);
  latest.current = value ?? latest.current;
  return latest.current;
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
