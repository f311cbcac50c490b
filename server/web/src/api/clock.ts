// The server's clock. All times in its answers are by that one, and a browser's may be far off.

let aheadMillis = 0;

export const serverNow = (): number => Date.now() + aheadMillis;

/**
 * Takes in a reply's Date header. That names a whole second, at some moment since `sentAt`, so the
 * estimate moves only as far as it must to agree.
 */
export function noteServerDate(header: string | null, sentAt: number): void {
  const date = Date.parse(header ?? "");
  if (Number.isNaN(date)) return;
  aheadMillis = Math.min(Math.max(aheadMillis, date - Date.now()), date + 1000 - sentAt);
}
