import { getCaller } from "../api/berth";
import { hasStatus, messageOf } from "../api/http";
import { beginSignIn, finishSignIn } from "../api/openid";
import { basicAuthorization, signIn, signOut } from "../api/session";
import type { WaysToSignIn } from "../api/types";
import { useAction } from "../live";
import { Failure, Page } from "../parts/layout";
import { submitting } from "../parts/small";
import { href, navigate } from "../router";

/** Keeps the first credentials that the server takes. */
async function signInWith([first, ...rest]: string[]): Promise<void> {
  if (!first) throw new Error("The identity provider gave no token that the server can check.");
  try {
    await getCaller(first);
    signIn(first);
  } catch (error) {
    if (rest.length === 0 || !hasStatus(error, 401)) throw error;
    await signInWith(rest);
  }
}

/** For when the identity provider has sent the browser back. */
export async function returnFromProvider(): Promise<void> {
  const answer = new URLSearchParams(location.search);
  navigate(href("pools"), { replace: true });
  try {
    const { tokens, view } = await finishSignIn(answer);
    navigate(view, { replace: true });
    await signInWith(tokens.map((token) => `Bearer ${token}`));
  } catch (error) {
    signOut(messageOf(error));
  }
}

export function SignIn({ ways, notice }: { ways: WaysToSignIn; notice: string }): JSX.Element {
  const action = useAction();
  const { openId } = ways;
  const withPassword = ({ user = "", password = "" }): void =>
    action.run(() => signInWith([basicAuthorization(user, password)]));
  const withToken = ({ token = "" }): void =>
    action.run(async () => {
      if (!/^[!-~]+$/.test(token.trim())) throw new Error("That is not a token.");
      await signInWith([`Bearer ${token.trim()}`]);
    });
  return (
    <div className="card sign-in stack">
      <Page title="Sign in">
        {notice && !action.error && <p className="notice warning">{notice}</p>}
        <Failure error={action.error} />
        {openId && (
          <button className="primary" onClick={() => action.run(() => beginSignIn(openId))}>
            Use single sign-on
          </button>
        )}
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
