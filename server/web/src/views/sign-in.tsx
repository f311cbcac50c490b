import { getCaller, type OpenIdClient, type WaysToSignIn } from "../api/caller";
import { hasStatus, messageOf } from "../api/http";
import { beginSignIn, finishSignIn, viewBefore } from "../api/openid";
import { basicAuthorization, session, signIn, signOut } from "../api/session";
import { useAction } from "../live";
import { Failure, Page } from "../parts/layout";
import { submitting } from "../parts/small";
import { href, navigate } from "../router";

/** The first credentials that the server takes. */
async function firstTaken([first, ...rest]: string[]): Promise<string> {
  if (!first) throw new Error("The identity provider gave no token that the server can check.");
  try {
    await getCaller(first);
    return first;
  } catch (error) {
    if (rest.length === 0 || !hasStatus(error, 401)) throw error;
    return firstTaken(rest);
  }
}

/** For when the identity provider has sent the browser back. The page need not wait for it. */
export function returnFromProvider(): void {
  const answer = new URLSearchParams(location.search);
  navigate(viewBefore(answer) ?? href("pools"), { replace: true });
  if (session().authorization) return;

  signOut("Waiting for the identity provider…");
  // The person may tire of waiting, and sign in another way.
  const waiting = session();
  finishSignIn(answer)
    .then((tokens) => firstTaken(tokens.map((token) => `Bearer ${token}`)))
    .then(
      (authorization) => session() === waiting && signIn(authorization),
      (error: unknown) => session() === waiting && signOut(messageOf(error)),
    );
}

function SingleSignOn({ client }: { client: OpenIdClient }): JSX.Element {
  const action = useAction();
  const begin = async (): Promise<void> => {
    const url = await beginSignIn(client);
    if (session().signInNotice !== undefined) location.assign(url);
  };
  return (
    <>
      <button className="primary" aria-busy={action.isBusy} onClick={() => action.run(begin)}>
        Use single sign-on
      </button>
      <Failure error={action.error} />
    </>
  );
}

export function SignIn({ ways, notice }: { ways: WaysToSignIn; notice: string }): JSX.Element {
  const action = useAction();
  const { openId } = ways;
  const withPassword = ({ user = "", password = "" }): void =>
    action.run(() => firstTaken([basicAuthorization(user, password)]).then(signIn));
  const withToken = ({ token = "" }): void =>
    action.run(async () => {
      if (!/^[!-~]+$/.test(token.trim())) throw new Error("That is not a token.");
      signIn(await firstTaken([`Bearer ${token.trim()}`]));
    });
  return (
    <div className="card sign-in stack">
      <Page title="Sign in">
        {notice && !action.error && (
          <p className="notice warning" role="status">
            {notice}
          </p>
        )}
        <Failure error={action.error} />
        {openId && <SingleSignOn client={openId} />}
        {ways.password && (
          <form className="stack" onSubmit={submitting(withPassword)}>
            <label>
              <span>User</span>
              <input name="user" autoComplete="username" autoFocus required />
            </label>
            <label>
              <span>Password</span>
              <input name="password" type="password" autoComplete="current-password" required />
            </label>
            <button className={openId ? "" : "primary"}>Sign in</button>
          </form>
        )}
        {ways.token && (
          <form className="stack" onSubmit={submitting(withToken)}>
            <label>
              <span>Bearer token</span>
              <input name="token" type="password" autoComplete="off" required />
            </label>
            <button>Use this token</button>
          </form>
        )}
        {!ways.needsCredentials && <button onClick={() => signIn("")}>Carry on without</button>}
      </Page>
    </div>
  );
}
