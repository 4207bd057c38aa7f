import { describe, expect, test } from "vitest";
import { Ec2Provider } from "../../../services/gateway/host-pools/ec2.js";
import { ProviderRefusal } from "../../../services/gateway/host-pools/provider.js";
import { webhookProvider } from "../../../services/gateway/host-pools/webhook.js";
import { EC2_KEYS } from "../../support/moto.js";
import { serveWeb } from "../../support/web-server.js";

const ORDER = {
  name: "eu-x7k2p",
  host: { labels: {}, cpu: "8", memory: "32Gi" },
  environment: { STADION_JOIN: "stadion-join-secret" },
};

async function answering(status: number, body: string) {
  const requests: { authorization?: string; body: string }[] = [];
  const url = await serveWeb((response, sent, { headers: { authorization } }) => {
    requests.push({ authorization, body: sent });
    response.writeHead(status).end(body);
  });
  return { url, requests };
}

describe("a webhook", () => {
  test("is told the pool, the name and the variables, with the Secret's headers", async () => {
    const { url, requests } = await answering(200, '{"machines":[{"name":"eu-x7k2p","id":7}]}');
    const provider = webhookProvider("eu", { url, headers: { authorization: "Bearer key" } });
    expect(await provider.list()).toEqual(["eu-x7k2p"]);
    await provider.create(ORDER);
    await provider.remove(ORDER.name);
    expect(requests.map(({ body }) => JSON.parse(body))).toEqual([
      { action: "list", pool: "eu" },
      { action: "create", pool: "eu", ...ORDER },
      { action: "remove", pool: "eu", name: ORDER.name },
    ]);
    expect(requests[0]!.authorization).toBe("Bearer key");
  });

  test.each(["", "{}", "<html>", '{"machines":null}', '{"machines":["eu-x7k2p"]}'])(
    "%j is no empty list",
    async (body) => {
      await expect(webhookProvider("eu", await answering(200, body)).list()).rejects.toThrow(
        'did not answer "list" with JSON',
      );
    },
  );

  test.each([
    [403, true],
    [429, true],
    [409, false],
    [500, false],
    [504, false],
  ])("status %i is a sure refusal: %s, and its message shows no secret", async (status, isRefusal) => {
    const { url } = await answering(status, '{"message":"no quota for stadion-join-secret"}');
    const error = await webhookProvider("eu", { url })
      .create(ORDER)
      .catch((thrown) => thrown);
    expect(error instanceof ProviderRefusal).toBe(isRefusal);
    expect(error.message).toMatch(new RegExp(`with status ${status} \\(no quota for (?!stadion)`));
  });
});

describe("EC2", () => {
  const SPEC = {
    region: "eu-west-1",
    imageId: "ami-1",
    instanceType: "c5.large",
    subnetIds: ["a", "b", "c"],
    startScript: "",
  };
  const errorOf = (code: string) =>
    `<Response><Errors><Error><Code>${code}</Code><Message>no</Message></Error></Errors></Response>`;

  test.each([
    [500, "InsufficientInstanceCapacity", true],
    [400, "VcpuLimitExceeded", true],
    [400, "IdempotentParameterMismatch", false],
    [500, "InternalError", false],
  ])("%i %s is a sure refusal: %s, and a repeat is the very same request", async (status, code, isRefusal) => {
    const { url: endpoint, requests } = await answering(status, errorOf(code));
    const create = () =>
      new Ec2Provider({ name: "eu", uid: "1" }, { ...SPEC, endpoint }, EC2_KEYS)
        .create(ORDER)
        .catch((thrown) => thrown);
    const [error] = [await create(), await create()];
    expect([error instanceof ProviderRefusal, error.message]).toEqual([
      isRefusal,
      `EC2's RunInstances failed (${code}: no)`,
    ]);
    expect(requests.map(({ body }) => body)).toEqual([expect.stringMatching(/ClientToken=\w{64}/), requests[0]!.body]);
  });
});
