// What the timeline says of each window, and of the jobs that run and wait.

import type { Running, Timeline, TimelineJobs, Waiting } from "../../../api/timelines";
import type { Timestamp } from "../../../api/types";
import { count, millis, sum, withLocalTimes } from "../../../format";
import { serverNow } from "../../../live";
import { Badge, Name } from "../../../parts/small";
import { type Fields, href, jobHref, Link } from "../../../router";
import { PLACED_FIELD } from "../../../states";
import { period, shortTime, when } from "../times";
import type { Lane } from "./lanes";

// With more rows than this, like jobs of a job set share one.
const MOST_SINGLE_JOBS = 20;

/** Links to the job or the gang, or to a list that `filter` narrows to those of the job set. */
function JobsName({
  row,
  filter,
  unnamed,
}: {
  row: TimelineJobs;
  filter: Fields;
  unnamed?: string;
}): JSX.Element {
  const { jobId, queue, jobSet, gang, jobs } = row;
  const size = gang
    ? `gang of ${jobs}`
    : jobs === 1 && jobId
      ? `…${jobId.slice(-6)}`
      : count(jobs, "job");
  return (
    <>
      {jobId ? (
        <Link to={gang || jobs === 1 ? jobHref(jobId) : href("jobs", { queue, jobSet, ...filter })}>
          <Name>{`${queue} / ${jobSet}`}</Name>
        </Link>
      ) : (
        <span className="quiet">{unnamed ?? "Not yours to see"}</span>
      )}{" "}
      <small title={gang ?? (jobs === 1 ? jobId : undefined)}>{size}</small>
    </>
  );
}

const isDue = (time: Timestamp): boolean => millis(time) <= serverNow();

/** As "09:30 (in 2 h)", or as "09:30 to 11:00" if they differ. */
function between(first: Timestamp, last: Timestamp): string {
  const [from, to] = [shortTime(millis(first)), shortTime(millis(last))];
  return from === to ? when(last) : `${from} to ${to}`;
}

function wordEnd({ phase, firstEnd, lastEnd, isLearned }: Running): string {
  if (phase === "stopping") return "Being stopped";
  if (phase === "claimed") return "Starts once the runs in its way have stopped";
  if (!firstEnd || !lastEnd) return "No time limit";
  if (isDue(lastEnd)) return "Due to end";
  return `${isLearned ? "Likely to end" : "Ends by"} ${between(firstEnd, lastEnd)}`;
}

export const runningLanes = ({ running = [], pool }: Timeline): Lane[] =>
  running.map((row, index) => ({
    key: row.jobId ?? `${index}`,
    name: (
      <JobsName
        row={row}
        filter={{ pool, state: PLACED_FIELD }}
        unnamed={row.phase === "stopping" ? "Stopped runs" : undefined}
      />
    ),
    amount: row.amount,
    words: wordEnd(row),
    stretches: [
      { kind: "band-ending", to: row.lastEnd },
      { kind: row.phase === "claimed" ? "band-reserved" : "band-running", to: row.firstEnd },
    ],
  }));

/** Jobs that differ only in their turns. The first starts first. */
type Alike = [Waiting, ...Waiting[]];

function gatherAlike(waiting: Waiting[]): Alike[] {
  const groups = new Map<string, Alike>();
  for (const [index, row] of waiting.entries()) {
    const isAlone = waiting.length <= MOST_SINGLE_JOBS || row.gang || row.hasReservation;
    const traits = [
      row.queue,
      row.jobSet,
      row.amount,
      row.code,
      !row.starts,
      row.whyNoStart,
      row.soonerIn,
    ];
    const key = JSON.stringify(isAlone ? index : traits);
    const group = groups.get(key);
    if (group) group.push(row);
    else groups.set(key, [row]);
  }
  return [...groups.values()];
}

function wordStart(first: Waiting, last: Waiting): string {
  const { starts, code, reason, whyNoStart, likelyStart } = first;
  if (!starts) {
    if (code === "turn") return "Starts at any moment";
    return `No estimate: ${withLocalTimes(whyNoStart ?? reason ?? code.replaceAll("_", " "))}`;
  }
  const lastStart = last.starts ?? starts;
  if (isDue(lastStart)) return "Should start at any moment";
  if (!first.isPromise) return `Would start about ${between(starts, lastStart)}`;
  return `Should start by ${when(starts)}${likelyStart ? `, likely at ${shortTime(millis(likelyStart))}` : ""}`;
}

export const waitingLanes = ({ waiting = [] }: Timeline): Lane[] =>
  gatherAlike(waiting).map((alike, index) => {
    const [first] = alike;
    const last = alike.at(-1) ?? first;
    const { hasReservation, reservedNodes, soonerIn, starts } = first;
    const jobs = sum(alike.map((row) => row.jobs));
    return {
      key: first.jobId ?? `${index}`,
      name: <JobsName row={{ ...first, jobs }} filter={{ state: "queued" }} />,
      amount: sum(alike.map((row) => row.amount)),
      words: (
        <>
          {wordStart(first, last)}{" "}
          {hasReservation && (
            <Badge kind="preempted">{count(reservedNodes, "node")} reserved</Badge>
          )}
          {soonerIn && <small> Should start sooner in pool {soonerIn}.</small>}
        </>
      ),
      stretches: starts
        ? [
            {
              kind: hasReservation ? "band-reserved" : "band-forecast",
              from: starts,
              to: last.ends,
            },
          ]
        : [],
    };
  });

export const windowLanes = ({ windows = [] }: Timeline): Lane[] =>
  windows.map(({ name, reason, starts, ends, nodes, amount }) => ({
    key: name,
    name: (
      <>
        <Link to={href("nodes/maintenance")}>
          <Name>{name}</Name>
        </Link>{" "}
        <small>{count(nodes, "node")}</small>
      </>
    ),
    amount,
    words: `Closed ${period(starts, ends)}${reason ? `: ${reason}` : ""}`,
    stretches: [{ kind: "band-closed", from: starts, to: ends }],
  }));
