// Buttons that act on one job, a selection or a whole filter, and what came of the last.

import "./actions.css";

import { type ReactNode, useEffect, useRef, useState } from "react";

import { messageOf } from "../../api/http";
import { focusOn } from "../../focus";
import { count, number } from "../../format";
import { arrayHref, jobHref, Link } from "../../router";
import { dependantsRerun, jobsSent, type Outcome } from "./carry-out";
import type { ActionKind } from "./kinds";
import { type Asked, type Attempt, Question } from "./question";

interface Report {
  asked: Asked;
  attempt: Attempt;
  outcome: Outcome;
}

function sentencesOf({ asked: { kind }, attempt, outcome }: Report): string[] {
  const { jobs } = attempt.targets;
  const { done, overtaken, refused, inDoubt, errors } = outcome;
  const [unsent, dependants] = [jobs - jobsSent(outcome), dependantsRerun(outcome)];
  return [
    `${done < jobs ? `${number(done)} of ` : ""}${count(jobs, "job")} ${kind.state ?? kind.past}.`,
    dependants > 0 && `Also ${count(dependants, "dependant")}.`,
    overtaken > 0 &&
      `${number(overtaken)} had ${kind.name === "cancel" ? "ended" : "started or ended"} meanwhile.`,
    refused > 0 && `${number(refused)} refused.`,
    inDoubt > 0 && `${number(inDoubt)} may or may not ${kind.state ? "be" : "have been"}.`,
    unsent > 0 && `Stopped with ${number(unsent)} untouched.`,
    ...[...new Set(errors.map(messageOf))].slice(0, 3),
  ].flatMap((sentence) => sentence || []);
}

function ReportNotice(props: { report: Report; onAsk: (asked: Asked) => void }): JSX.Element {
  const { report, onAsk } = props;
  const { asked, attempt, outcome } = report;
  // The button that had the focus may be about to go.
  const notice = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (notice.current) focusOn(notice.current);
  }, [report]);
  const { done, overtaken, reruns } = outcome;
  const [first] = reruns;
  const tone = done + overtaken < attempt.targets.jobs ? "bad" : "good";
  // Asked for afresh, it would rerun again what this attempt has rerun. Other actions would not.
  const mayRepeat = asked.kind.name === "rerun" && tone === "bad";
  return (
    <div ref={notice} role="status" className={`notice action-report ${tone}`}>
      {sentencesOf(report).join(" ")}{" "}
      {first && (
        <Link to={(first.tasks ? arrayHref : jobHref)(first.id)}>
          {reruns.length > 1 ? "Open the first rerun" : "Open the rerun"}
        </Link>
      )}{" "}
      {mayRepeat && (
        <button aria-haspopup="dialog" onClick={() => onAsk({ ...asked, repeated: attempt })}>
          Try again…
        </button>
      )}
    </div>
  );
}

interface ActionsProps extends Omit<Asked, "kind" | "repeated"> {
  kinds: ActionKind[];
  onDone: () => void;
  /** More buttons. */
  children?: ReactNode;
}

/** Goes in a row that wraps, since the report takes a line of its own. */
export function Actions({ kinds, filter, scope, onDone, children }: ActionsProps): JSX.Element {
  const [asked, setAsked] = useState<Asked>();
  const [report, setReport] = useState<Report>();
  const ask = (kind: ActionKind): void => {
    setReport(undefined);
    setAsked({ kind, filter, scope });
  };
  return (
    <>
      <div className="buttons action-buttons">
        {children}
        {kinds.map((kind) => (
          <button key={kind.name} aria-haspopup="dialog" onClick={() => ask(kind)}>
            {kind.label}…
          </button>
        ))}
      </div>
      {asked && (
        <Question
          asked={asked}
          onOutcome={(outcome, attempt) => {
            setReport({ asked, attempt, outcome });
            onDone();
          }}
          onClose={() => setAsked(undefined)}
        />
      )}
      {report && !asked && <ReportNotice report={report} onAsk={setAsked} />}
    </>
  );
}
