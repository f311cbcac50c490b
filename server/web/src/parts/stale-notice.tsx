import { useEffect, useRef } from "react";

import { getWaysToSignIn } from "../api/caller";
import { useLive } from "../live";
import { retryAll, useStaleness } from "../staleness";

const PULSE_PATIENCE_MILLIS = 4000;

// A view may rightly wait long, or ask seldom. This costs the server nothing, so it need do neither.
const feelPulse = (): Promise<unknown> =>
  getWaysToSignIn(AbortSignal.timeout(PULSE_PATIENCE_MILLIS));

/** The one notice that the server is away or slow. It stays in sight as the page scrolls. */
export function StaleNotice(): JSX.Element | null {
  const isAway = useLive(feelPulse, "", { pauseMillis: 2000 }).error !== undefined;
  const wasAway = useRef(false);
  useEffect(() => {
    // What was asked while the server was away may never be answered.
    if (wasAway.current && !isAway) retryAll();
    wasAway.current = isAway;
  }, [isAway]);

  const reason = useStaleness();
  return reason === undefined ? null : (
    <div className="notice bad stale-notice" role="alert">
      <span>
        {reason.replace(/\.?$/, ".")} <strong>What you see may be out of date.</strong>
      </span>
      <button onClick={retryAll}>Try now</button>
    </div>
  );
}
