import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "../../../protocol/errors.js";
import { ASSETS_ROOT, type Session } from "../../../protocol/console.js";
import { send, session, sessionEnd } from "../data/api.js";
import { sentence } from "../data/format.js";
import { setQuery, useQuery } from "../data/router.js";

export function SignInPage(): VNode {
  const wasRefused = useQuery("refused") !== "";
  const [token, setToken] = useState("");
  const [problem, setProblem] = useState(wasRefused ? "the token in that link was refused" : undefined);
  const ending = sessionEnd.use();

  function submit(event: Event): void {
    event.preventDefault();
    send<Session>("POST", "/session", token).then(
      (signedIn) => {
        setQuery({ refused: undefined });
        sessionEnd.set(undefined);
        session.set(signedIn);
      },
      (error: unknown) => setProblem(messageOf(error)),
    );
  }

  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src={`${ASSETS_ROOT}/icon.svg`} alt="" width={40} height={40} />
        <h1>Sign in to Stadion</h1>
        {ending && (
          <p class="why tone-warn" role="status">
            Your session has ended: {ending.replace(/: send a token .*/, "")}.
          </p>
        )}
        <label for="token">Token</label>
        <input
          id="token"
          type="password"
          autocomplete="off"
          autofocus
          required
          value={token}
          onInput={({ currentTarget }) => setToken(currentTarget.value)}
        />
        {problem && (
          <p class="problem" role="alert">
            {sentence(problem)}.
          </p>
        )}
        <button class="primary">Sign in</button>
        <p class="muted">
          Get one from <code>stadion credential create</code>. Under <code>stadion dev</code>, open the{" "}
          <code>console</code> address in <code>endpoints.json</code>.
        </p>
      </form>
    </main>
  );
}
