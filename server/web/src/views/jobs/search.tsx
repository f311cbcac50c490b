// The top bar's box.

import { useEffect, useRef } from "react";

import { listJobs } from "../../api/jobs";
import { useAction } from "../../live";
import { submitting } from "../../parts/small";
import { arrayHref, href, jobHref, navigate } from "../../router";

/** That of the only job or array that matches. Otherwise the list, which also shows an error. */
async function pageFor(search: string): Promise<string> {
  const found = await listJobs({ search }, { pageSize: 1, foldArrays: true }).catch(() => null);
  const only = !found?.nextPageToken && found?.jobs?.[0];
  if (!only) return href("jobs", { search });
  return only.array && only.arrayId ? arrayHref(only.arrayId) : jobHref(only.jobId);
}

export function JobSearch(): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const action = useAction();
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent): void => {
      if (event.key !== "/" || (event.target as Element).matches("input, textarea, select")) return;
      event.preventDefault();
      input.current?.select();
    };
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  const open = ({ search = "" }): void =>
    action.run(async () => navigate(search.trim() ? await pageFor(search.trim()) : href("jobs")));
  return (
    <form role="search" aria-busy={action.isBusy} onSubmit={submitting(open)}>
      <input
        ref={input}
        name="search"
        aria-label="Find a job"
        placeholder="Job id, name or client id"
        autoComplete="off"
        spellCheck={false}
      />
    </form>
  );
}
