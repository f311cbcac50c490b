// The top bar's box.

import { useEffect, useRef, useState } from "react";

import { listJobs } from "../../api/jobs";
import { submitting } from "../../parts/small";
import { arrayHref, href, jobHref, navigate } from "../../router";
import { withoutEllipsis } from "./filter";

/** That of the only job or array that matches. Otherwise the list, which also shows an error. */
async function pageFor(search: string): Promise<string> {
  const found = await listJobs({ search }, { pageSize: 1, foldArrays: true }).catch(() => null);
  const only = !found?.nextPageToken && found?.jobs?.[0];
  if (!only) return href("jobs", { search });
  return only.array && only.arrayId ? arrayHref(only.arrayId) : jobHref(only.jobId);
}

export function JobSearch(): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const latest = useRef<string>();
  const [isBusy, setBusy] = useState(false);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent): void => {
      if (event.key !== "/" || (event.target as Element).matches("input, textarea, select")) return;
      event.preventDefault();
      input.current?.select();
    };
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  const open = async (search: string): Promise<void> => {
    const from = location.href;
    latest.current = search;
    setBusy(true);
    const page = search ? await pageFor(search) : href("jobs");
    // Meanwhile the person may have searched for something else, or gone elsewhere.
    if (latest.current !== search) return;
    setBusy(false);
    if (location.href === from) navigate(page);
  };
  return (
    <form
      role="search"
      aria-busy={isBusy}
      onSubmit={submitting(({ search = "" }) => void open(withoutEllipsis(search.trim())))}
    >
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
