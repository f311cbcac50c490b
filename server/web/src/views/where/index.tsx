// "Where would this run?": what would become of a job file, tried as one.

import "./where.css";

import { useCallback, useRef, useState } from "react";

import { loadDraft, saveDraft } from "../../api/draft";
import { messageOf } from "../../api/http";
import { NO_RIGHTS, useRights } from "../../api/rights";
import { useSession } from "../../api/session";
import { type Trial, tryFile } from "../../api/where";
import { dateAndTime } from "../../format";
import { serverNow, useAction } from "../../live";
import { Empty, Failure, Page } from "../../parts/layout";
import { submitting } from "../../parts/small";
import { Answer, LineButton } from "./answer";

const EXAMPLE = `queue: default
jobSetId: trial
jobs:
  - clientId: train
    podSpec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: main
          image: busybox
          resources:
            limits: {cpu: 16, memory: 128Gi, nvidia.com/gpu: 4}
`;

function selectLine(box: HTMLTextAreaElement, line: number): void {
  const lines = box.value.split("\n");
  const end = lines.slice(0, line).join("\n").length;
  box.focus();
  box.setSelectionRange(end - (lines[line - 1]?.length ?? 0), end);
  box.scrollTop = (box.scrollHeight * (line - 1)) / lines.length - box.clientHeight / 2;
}

const lineIn = (error: unknown): number => Number(/^job file:(\d+)/.exec(messageOf(error))?.[1]);

function Checker({ user }: { user: string }): JSX.Element {
  const [text, setText] = useState(() => loadDraft(user) ?? EXAMPLE);
  const [checked, setChecked] = useState<{ text: string; seconds?: number; trial?: Trial }>();
  const box = useRef<HTMLTextAreaElement>(null);
  const goTo = useCallback((line: number) => box.current && selectLine(box.current, line), []);
  const action = useAction();
  const check = (): void =>
    action.run(async () => {
      setChecked({ text });
      setChecked({ text, trial: await tryFile(text), seconds: serverNow() / 1000 });
    });
  const isOutdated = checked && checked.text !== text && !action.isBusy;
  return (
    <div className="columns even">
      <form className="card stack where-form" onSubmit={submitting(check)}>
        <label>
          <span>Job file, Kubernetes manifests or sbatch script</span>
          <textarea
            ref={box}
            rows={22}
            wrap="off"
            spellCheck={false}
            value={text}
            onChange={({ target }) => {
              setText(target.value);
              saveDraft(target.value, user);
            }}
            onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
              if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.form?.requestSubmit();
            }}
          />
        </label>
        <div className="buttons">
          <span className="quiet">Nothing is submitted. Ctrl+Enter checks too.</span>
          <button className="primary" aria-busy={action.isBusy}>
            Check
          </button>
        </div>
      </form>
      <div className={isOutdated ? "where-outdated" : undefined}>
        {isOutdated && (
          <p className="notice warning" role="status">
            The file has changed since this answer. Check it again.
          </p>
        )}
        <Failure error={action.error}>
          <LineButton line={lineIn(action.error)} goTo={goTo} />
        </Failure>
        {checked?.trial && (
          <>
            <Answer trial={checked.trial} goTo={goTo} />
            <p className="quiet">As things stood at {dateAndTime({ seconds: checked.seconds })}.</p>
          </>
        )}
        {!checked?.trial && action.error === undefined && (
          <Empty title={action.isBusy ? "Checking…" : "Paste a job file, and check it"}>
            Its jobs are tried together. Each pool says whether they fit it, and if not, why.
          </Empty>
        )}
      </div>
    </div>
  );
}

export function Where(): JSX.Element {
  const rights = useRights();
  const { authorization } = useSession();
  // Until it is known who has signed in, it is not known whether the draft is theirs.
  const isKnown = !authorization || rights !== NO_RIGHTS;
  const user = authorization && rights.user;
  return (
    <Page title="Where would this run?">
      {isKnown ? <Checker key={user} user={user} /> : <p className="loading">Loading…</p>}
    </Page>
  );
}
