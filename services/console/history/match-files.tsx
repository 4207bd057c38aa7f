import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { API_ROOT } from "../../../protocol/console.js";
import { messageOf } from "../../../protocol/errors.js";
import type { MatchStatus } from "../../../protocol/resources/index.js";
import { open } from "../data/api.js";
import { formatBytes, sentence } from "../data/format.js";
import { matchApiPath, type MatchName } from "../data/history.js";
import { Card, Empty } from "../parts/basics.js";

/** The browser fetches the file itself, since it may be larger than a page can hold. It tells no reasons, so ask first. */
async function download(match: MatchName, path: string): Promise<void> {
  await open(matchApiPath(match, "file", { path, dryRun: "All" }), {});
  const link = document.createElement("a");
  link.href = API_ROOT + matchApiPath(match, "file", { path });
  link.download = path.split("/").at(-1) ?? path;
  link.click();
}

interface FilesProps {
  match: MatchName;
  status: MatchStatus;
  refusal?: string;
}

export function MatchFiles({ match, status: { files = [], filesMessage, outcome }, refusal }: FilesProps): VNode {
  const [problem, setProblem] = useState<string>();
  function save(path: string): void {
    setProblem(undefined);
    download(match, path).catch((error: unknown) => setProblem(messageOf(error)));
  }
  return (
    <Card title="Files" class="files">
      {files.length === 0 && !filesMessage && (
        <Empty>
          {outcome === "Running" ? "None yet" : "None has been kept"}. The files that <code>spec.collect</code> names
          are kept when the server ends.
        </Empty>
      )}
      <ul>
        {files.map(({ path, bytes }) => (
          <li key={path}>
            <code>{path}</code>
            <span class="muted number">{formatBytes(bytes)}</span>
            <button aria-label={`Download ${path}`} disabled={refusal !== undefined} onClick={() => save(path)}>
              Download
            </button>
          </li>
        ))}
      </ul>
      {problem && (
        <p class="problem" role="alert">
          {sentence(problem)}.
        </p>
      )}
      {filesMessage && <p>{sentence(filesMessage)}.</p>}
      {files.length > 0 && (
        <p class="muted">
          {refusal
            ? `You cannot download a file: ${refusal}.`
            : "A file can hold the game's Secrets, so the audit log records each download."}
        </p>
      )}
    </Card>
  );
}
