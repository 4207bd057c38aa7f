import { expect, test } from "vitest";
import {
  commandSummary,
  spellingsOf,
  withoutCredentials,
  withoutSecrets,
  withoutValues,
} from "../../../protocol/secrets/index.js";

test.each([
  ["postgres://ann:hunter2@db:5432/games", "postgres://<hidden>@db:5432/games"],
  ["redis://:hunter2@cache", "redis://<hidden>@cache"],
  ["amqp://ann:hun/te@r2@queue/a", "amqp://<hidden>@queue/a"],
  ["GET https://hunter2@example.com/a?sig=hunter2 failed", "GET https://<hidden>@example.com/a?<hidden> failed"],
  ["Authorization: Basic hunter2", "Authorization: <hidden>"],
  ['{"db_password":"hunter 2","map":"dust"}', '{"db_password":<hidden>,"map":"dust"}'],
  ["run --token=hunter2 --api-key hunter2 +map dust", "run --token=<hidden> --api-key <hidden> +map dust"],
  ["AWS_SECRET_ACCESS_KEY=hunter2", "AWS_SECRET_ACCESS_KEY=<hidden>"],
])("%s loses its credential", (text, shown) => {
  expect(withoutCredentials(text)).toBe(shown);
  expect(withoutCredentials(shown)).toBe(shown);
});

test.each([
  'waiting for the Secret "db-password": the control plane did not answer',
  "registry.example.com/cookie:1.2@sha256:0a",
  '{"url":"http://example.com:8080","mail":"ann@example.com"}',
  "http://example.com:8080/users/@ann",
])("%s stays as it is", (text) => expect(withoutCredentials(text)).toBe(text));

test("a value is hidden line by line, as JSON and URLs spell it too, however many lines there are", () => {
  const filler = Array.from({ length: 500 }, (_, line) => `filler ${line}`).join("\n");
  for (const more of [[], [filler]]) {
    const spellings = spellingsOf(['a "b" c\nsecond line', "on", ...more]);
    expect(withoutValues('a "b" c|a \\"b\\" c|a%20%22b%22%20c|second line', spellings, "*")).toBe("*|*|*|*");
    expect(withoutValues("on", spellings)).toBe("on");
  }
});

test("an object loses what may be secret, and keeps the rest", () => {
  const objectWith = (secret: string) => ({
    image: "game:1",
    env: [
      { name: "DATABASE", value: secret },
      { name: "KEY", valueFrom: { secretKeyRef: { name: "keys", key: "one" } } },
    ],
    args: ["--key", secret],
    lifecycle: { preStop: { exec: { command: ["notify", `--to=${secret}`, secret] } } },
    livenessProbe: { httpGet: { path: `/ok?${secret}`, httpHeaders: [{ name: "X-Auth", value: secret }] } },
    volumes: [{ name: "keys", secret: { secretName: "keys" } }],
    annotations: { "api-token": secret, map: "dust" },
    request: { args: { key: secret } },
    run: {
      args: [{ name: "key", value: secret }],
      metrics: [
        { name: "a", provider: { prometheus: { query: `up{key="${secret}"}` } } },
        { name: "b", provider: { web: { url: `https://example.com/${secret}/check`, body: secret } } },
      ],
    },
    replicas: 3,
  });
  expect(withoutSecrets(objectWith("hunter2"))).toEqual(objectWith("<hidden>"));
});

test.each([
  [["ls", "-l", "my saves"], "ls -l 'my saves'"],
  [["sh", "-c", "psql -W hunter2!"], "sh -c 'psql -W <hidden>'"],
  [["login", "aHVudGVyMiE="], "login <hidden>"],
  [["login", "open", "sesame"], "login <hidden>"],
  [["echo", "as it's\nmine"], "echo 'as <hidden>\n<hidden>'"],
  [["unlock", "42"], "unlock <hidden>"],
  [["rcon", "--password", "unknown-to-us", "status"], "rcon --password <hidden> status"],
  [["curl", "https://ann:unknown@example.com/"], "curl https://<hidden>@example.com/"],
  [["echo", `${"x".repeat(990)}hunter2!`], `echo ${"x".repeat(990)}<hid…`],
])("the audit log's line for command %# holds no secret", (command, shown) => {
  const values = ["hunter2!", "open sesame", "it's\nmine", "42"];
  const secret = Object.fromEntries(values.map((value, key) => [key, Buffer.from(value).toString("base64")]));
  expect(commandSummary(command, [secret])).toBe(shown);
});
