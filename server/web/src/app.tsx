// The top bar, and the choice of a view.

import { Component, type ReactNode, useEffect, useRef } from "react";

import { getCaller, getWaysToSignIn, type WaysToSignIn } from "./api/caller";
import { discardDrafts } from "./api/draft";
import { getRights, NO_RIGHTS, RightsContext } from "./api/rights";
import { signOut, useSession } from "./api/session";
import { useLive } from "./live";
import { Empty, Failure, Loaded, Page } from "./parts/layout";
import { StaleNotice } from "./parts/stale-notice";
import { href, Link, useUrl } from "./router";
import { ArrayPage } from "./views/array";
import { Clusters, Nodes, Pools, PoolTimeline, viewBelowNodes } from "./views/fleet";
import { JobPage } from "./views/job";
import { Jobs } from "./views/jobs";
import { JobSearch } from "./views/jobs/search";
import { QueueDetails, Queues } from "./views/queues";
import { Reports } from "./views/reports";
import { SignIn } from "./views/sign-in";
import { Where } from "./views/where";

const VIEWS = [
  { name: "pools", label: "Pools", View: Pools },
  { name: "queues", label: "Queues", View: Queues },
  { name: "timeline", label: "Timeline", View: PoolTimeline },
  { name: "clusters", label: "Clusters", View: Clusters },
  { name: "nodes", label: "Nodes", View: Nodes },
  { name: "jobs", label: "Jobs", View: Jobs },
  { name: "reports", label: "Reports", View: Reports },
  { name: "where", label: "Where would this run?", View: Where },
];

function viewAt(path: string): JSX.Element {
  const id = /^\/ui\/jobs\/([^/]+)$/.exec(path)?.[1];
  if (id) return <JobPage id={id} />;
  const arrayId = /^\/ui\/arrays\/([^/]+)$/.exec(path)?.[1];
  if (arrayId) return <ArrayPage id={arrayId} />;
  if (path === href("queues/details")) return <QueueDetails />;
  const ofNodes = viewBelowNodes(path);
  if (ofNodes) return ofNodes;
  const View = VIEWS.find(({ name }) => path === href(name))?.View;
  return View ? (
    <View />
  ) : (
    <Page title="Not found">
      <Empty title="There is no such page">
        <Link to={href("pools")}>Go to the pools</Link>
      </Empty>
    </Page>
  );
}

/** Without it, React answers a fault in one view with a blank page. */
class FaultBarrier extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};
  static getDerivedStateFromError = (error: unknown): object => ({ error });

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <Failure error={error}>Reload the page.</Failure> : this.props.children;
  }
}

function Account(props: { ways?: WaysToSignIn; authorization: string }): JSX.Element {
  const { ways, authorization } = props;
  const caller = useLive(getCaller, authorization, { once: true }).value;
  const leave = (): void => {
    if (authorization) discardDrafts();
    signOut();
  };
  return (
    <>
      <span
        className="user"
        title={caller && `${caller.user} (${caller.groups?.join(", ") ?? ""})`}
      >
        {caller?.user}
      </span>
      {(ways?.password || ways?.token) && (
        <button onClick={leave}>{authorization ? "Sign out" : "Sign in"}</button>
      )}
    </>
  );
}

function WithRights({ children }: { children: ReactNode }): JSX.Element {
  const rights = useLive(getRights, "", { pauseMillis: 10_000 }).value;
  return <RightsContext.Provider value={rights ?? NO_RIGHTS}>{children}</RightsContext.Provider>;
}

export function App(): JSX.Element {
  const path = useUrl().pathname;
  const { authorization, signInNotice } = useSession();
  const ways = useLive(getWaysToSignIn, "", { once: true });
  const mustSignIn = signInNotice !== undefined;

  // As after a page load, reading and tabbing start again at the top of the new view.
  const main = useRef<HTMLElement>(null);
  const shownPath = useRef(path);
  useEffect(() => {
    if (shownPath.current === path) return;
    shownPath.current = path;
    main.current?.focus({ preventScroll: true });
  }, [path]);

  return (
    <>
      <a className="skip" href="#view">
        Skip to the content
      </a>
      <header>
        <Link className="brand" to={href("pools")}>
          <img src="/ui/files/icon.svg" alt="" /> Berth
        </Link>
        {!mustSignIn && (
          <>
            <nav aria-label="Views">
              {VIEWS.map(({ name, label }) => (
                <Link
                  key={name}
                  to={href(name)}
                  aria-current={path.replace("/arrays/", "/jobs/").startsWith(href(name)) && "page"}
                >
                  {label}
                </Link>
              ))}
            </nav>
            <JobSearch />
            <Account ways={ways.value} authorization={authorization} />
          </>
        )}
      </header>
      <StaleNotice />
      <main id="view" ref={main} tabIndex={-1}>
        {/* With new credentials, a view forgets what it was told under the old ones. */}
        {mustSignIn ? (
          <Loaded live={ways}>{(known) => <SignIn ways={known} notice={signInNotice} />}</Loaded>
        ) : (
          <WithRights key={authorization}>
            <FaultBarrier key={path}>{viewAt(path)}</FaultBarrier>
          </WithRights>
        )}
      </main>
    </>
  );
}
