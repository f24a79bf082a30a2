import { Code, ConnectError } from "@connectrpc/connect";
import { useParameters } from "../store/places";
import { signIn } from "../store/session";
import { Notice } from "../ui/status";
import { Brand } from "./layout";

export function SignIn({ error }: { error: Error }) {
  const { code, rawMessage } = ConnectError.from(error);
  const linkResult = useParameters().get("link");
  return (
    <main className="door">
      <title>Sign in · Docket</title>
      <h1>
        <Brand />
      </h1>
      {linkResult === "spent" && <Notice tone="warn" title="That sign-in link has been used, or is from an earlier start" />}
      {linkResult === "failed" && (
        <Notice tone="warn" title="The sign-in request failed. Check that docket dev is running, and open its link again" />
      )}
      {code === Code.Unauthenticated ? (
        <>
          <p>Sign in with your organisation to open its documents.</p>
          <button className="primary" onClick={signIn}>
            Sign in
          </button>
        </>
      ) : (
        <>
          <Notice tone="info" title="You are not signed in">
            <p className="sentence">{rawMessage}.</p>
          </Notice>
          <button onClick={() => location.reload()}>Try again</button>
        </>
      )}
    </main>
  );
}
