// A job's logs, with the choice of rank, attempt and container.

import "./logs.css";

import { useState } from "react";

import { describeJob, type JobDescription } from "../../../api/jobs";
import { listRanks } from "../../../api/logs";
import { useLive } from "../../../live";
import { Card, Empty, Failure } from "../../../parts/layout";
import { Choice } from "../../../parts/small";
import { navigate, useFields } from "../../../router";
import { Output } from "./output";

/** The members of the job's gang, and the one that the URL asks for. */
function useMember(own: JobDescription, rank?: string) {
  const { jobId, gangId } = own.job;
  // More members may be submitted until the gang first runs.
  const ranks = useLive(
    async () => (gangId ? listRanks(jobId) : []),
    `${jobId} ${own.runs?.length}`,
    { once: true },
  );
  const ids = ranks.value ?? [];
  const id = rank === undefined ? jobId : ids[Number(rank)];
  const other = useLive(async () => (id && id !== jobId ? describeJob(id) : undefined), id, {
    once: id === jobId,
  });
  const isUnknown = ranks.value && id === undefined;
  return {
    ids,
    member: id === jobId ? own : other.value,
    error: isUnknown ? `The job has no rank ${rank}.` : (ranks.error ?? other.error),
  };
}

export function Logs(own: JobDescription): JSX.Element {
  const [{ rank, run: runId, container = "" }, hrefOf] = useFields();
  const { ids, member, error } = useMember(own, rank);
  const [executorsChoice, setExecutorsChoice] = useState("");
  const runs = member?.runs ?? [];
  const run = runId ? runs.find((each) => each.runId === runId) : runs.at(-1);
  const { containers = [], initContainers = [] } = member?.spec?.podSpec ?? {};
  const names = [...containers, ...initContainers].map(({ name }) => name);

  const choices = (
    <>
      {ids.length > 1 && (
        <Choice
          label="Rank"
          value={rank ?? String(ids.indexOf(own.job.jobId))}
          options={ids.map((_, index) => [String(index), String(index)])}
          onChoose={(rank) => navigate(hrefOf({ rank, run: undefined, container: undefined }))}
        />
      )}
      {runs.length > 1 && (
        <Choice
          label="Attempt"
          value={run?.runId}
          options={runs.map((each, index) => [each.runId, String(index + 1)])}
          onChoose={(run) => navigate(hrefOf({ run }))}
        />
      )}
      {names.length > 1 && (
        <Choice
          label="Container"
          value={container || executorsChoice || names[0]}
          options={names.map((name) => [name, name])}
          onChoose={(container) => navigate(hrefOf({ container }))}
        />
      )}
    </>
  );
  const jobId = member?.job.jobId ?? "";
  const attempt = run && runs.length > 1 && `attempt-${runs.indexOf(run) + 1}`;
  return (
    <Card title="Logs" aside={choices}>
      <Failure error={member ? undefined : error} />
      {run && (
        <Output
          key={`${run.runId} ${container}`}
          source={{ jobId, runId: run.runId, container }}
          fileName={`${[jobId, attempt, container].filter(Boolean).join("-")}.log`}
          run={run}
          onContainer={setExecutorsChoice}
        />
      )}
      {member && !run && (
        <Empty title={runId ? "The job has no such attempt" : "The job has not run"} />
      )}
    </Card>
  );
}
