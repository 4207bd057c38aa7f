import { createHash } from "node:crypto";
import { hashText } from "../../../protocol/addresses.js";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { POOL_LABEL, type Ec2ProviderSpec } from "../../../protocol/resources/index.js";
import { cutTo } from "../../../protocol/words.js";
import { outboundAgents } from "../../lib/outbound/index.js";
import { errorCode } from "../../lib/system/index.js";
import {
  DescribeInstancesCommand,
  EC2Client,
  RunInstancesCommand,
  TerminateInstancesCommand,
  type Instance,
  type RunInstancesCommandInput,
} from "./aws-sdk.js";
import { PROVIDER_TIMEOUT_MS, ProviderRefusal, type MachineOrder, type Provider } from "./provider.js";

const MACHINE_TAG = "stadion.dev/machine";
/** A stopped instance still costs its disk, and can be started again. */
const EXISTING = ["pending", "running", "stopping", "stopped"];
const MESSAGE_LENGTH_MAX = 400;

function credentialsIn(keys: Record<string, string>): {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
} {
  const {
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_SESSION_TOKEN: sessionToken,
  } = keys;
  if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken };
  throw new StadionError(
    "Invalid",
    "the Secret of secretRef lacks AWS_ACCESS_KEY_ID or AWS_SECRET_ACCESS_KEY: add both",
  );
}

/** Names, labels and tokens have been validated, and hold no quote, space or line break. */
function userDataOf({ environment }: MachineOrder, startScript: string): string {
  const lines = Object.entries(environment).map(([name, value]) => `${name}=${value}`);
  const script = [
    "#!/bin/bash",
    "set -euo pipefail",
    "mkdir -p /etc/stadion",
    "(umask 077; touch /etc/stadion/agent.env)",
    "cat >>/etc/stadion/agent.env <<'END'",
    ...lines,
    "END",
    startScript.replaceAll("\r\n", "\n"),
  ];
  return Buffer.from(script.join("\n")).toString("base64");
}

/** EC2 says "no capacity" with a status of 500, and a clash of client tokens means that the machine exists. */
function isRefusal({ name, $metadata }: Error & { $metadata?: { httpStatusCode?: number } }): boolean {
  const status = $metadata?.httpStatusCode ?? 0;
  if (name === "IdempotentParameterMismatch") return false;
  return (status >= 400 && status < 500) || /^(Insufficient\w+Capacity|RequestLimitExceeded)$/.test(name);
}

export class Ec2Provider implements Provider {
  private readonly client: EC2Client;

  /** Without `keys`, credentials come from where the AWS SDK looks for them. */
  constructor(
    private readonly pool: { name: string; uid: string },
    private readonly spec: Ec2ProviderSpec,
    keys?: Record<string, string>,
  ) {
    // Its notice that later versions need Node.js 22 would break the log's JSON.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
    this.client = new EC2Client({
      region: spec.region,
      endpoint: spec.endpoint,
      credentials: keys && credentialsIn(keys),
      // The pool repeats a request itself, once a list has shown that it must.
      maxAttempts: 1,
      requestHandler: outboundAgents(),
    });
  }

  async list(): Promise<string[]> {
    const instances = await this.instancesWith(POOL_LABEL, this.pool.name);
    return instances.flatMap(({ Tags }) => Tags?.find(({ Key }) => Key === MACHINE_TAG)?.Value ?? []);
  }

  async create(order: MachineOrder): Promise<void> {
    const command = new RunInstancesCommand(this.launchOf(order));
    await this.call("RunInstances", (abortSignal) => this.client.send(command, { abortSignal }));
  }

  async remove(name: string): Promise<void> {
    const InstanceIds = (await this.instancesWith(MACHINE_TAG, name)).flatMap(({ InstanceId }) => InstanceId ?? []);
    if (InstanceIds.length === 0) throw new Error(`EC2 does not show the instance of ${name} just now`);
    const command = new TerminateInstancesCommand({ InstanceIds });
    await this.call("TerminateInstances", (abortSignal) => this.client.send(command, { abortSignal }));
  }

  private launchOf(order: MachineOrder): RunInstancesCommandInput {
    const { launchTemplate, imageId, instanceType, subnetIds = [], securityGroupIds, spot, startScript } = this.spec;
    const tags = { Name: order.name, [POOL_LABEL]: this.pool.name, [MACHINE_TAG]: order.name };
    return {
      MinCount: 1,
      MaxCount: 1,
      ClientToken: createHash("sha256").update(`${this.pool.uid}/${order.name}`).digest("hex"),
      LaunchTemplate: launchTemplate && { LaunchTemplateName: launchTemplate.name, Version: launchTemplate.version },
      ImageId: imageId,
      InstanceType: instanceType as RunInstancesCommandInput["InstanceType"],
      // A client token counts within one zone, so a repeat must name the same subnet.
      SubnetId: subnetIds[hashText(order.name) % subnetIds.length],
      SecurityGroupIds: securityGroupIds,
      InstanceMarketOptions: spot ? { MarketType: "spot" } : undefined,
      UserData: userDataOf(order, startScript),
      // Tagged as it is made, so that no instance can exist that a list would miss.
      TagSpecifications: [
        { ResourceType: "instance", Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value })) },
      ],
    };
  }

  private async instancesWith(tag: string, value: string): Promise<Instance[]> {
    const Filters = [
      { Name: `tag:${tag}`, Values: [value] },
      { Name: "instance-state-name", Values: EXISTING },
    ];
    const instances: Instance[] = [];
    let next: string | undefined;
    do {
      const command = new DescribeInstancesCommand({ Filters, MaxResults: 1000, NextToken: next });
      const page = await this.call("DescribeInstances", (abortSignal) => this.client.send(command, { abortSignal }));
      instances.push(...(page.Reservations ?? []).flatMap(({ Instances }) => Instances ?? []));
      next = page.NextToken;
    } while (next);
    return instances;
  }

  private async call<Result>(action: string, send: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const signal = AbortSignal.timeout(PROVIDER_TIMEOUT_MS);
    try {
      return await send(signal);
    } catch (cause) {
      if (signal.aborted)
        throw new Error(`EC2 did not answer ${action} within ${PROVIDER_TIMEOUT_MS / 1000} s`, { cause });
      const error = cause as Error;
      const said = [error.name !== "Error" && error.name, messageOf(error) || errorCode(error)]
        .filter(Boolean)
        .join(": ");
      throw new (isRefusal(error) ? ProviderRefusal : Error)(
        `EC2's ${action} failed (${cutTo(said, MESSAGE_LENGTH_MAX)})`,
        { cause },
      );
    }
  }
}
