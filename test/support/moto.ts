import {
  DescribeImagesCommand,
  DescribeInstanceAttributeCommand,
  DescribeInstancesCommand,
  EC2Client,
} from "@aws-sdk/client-ec2";
import { isOnPath, spawnCommand } from "./command.js";
import { reservePortRange } from "./ports.js";
import { until } from "./wait.js";

export const HAS_MOTO = isOnPath("moto_server");
export const EC2_KEYS = { AWS_ACCESS_KEY_ID: "dummy-key", AWS_SECRET_ACCESS_KEY: "dummy-secret" };

/** moto's EC2 API on loopback. Its instances run nothing. */
export async function startMoto() {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const ports = await reservePortRange(1);
  const moto = spawnCommand("moto_server", ["-H", "127.0.0.1", "-p", String(ports.from)]);
  const [endpoint, region] = [`http://127.0.0.1:${ports.from}`, "eu-west-1"];
  const credentials = { accessKeyId: EC2_KEYS.AWS_ACCESS_KEY_ID, secretAccessKey: EC2_KEYS.AWS_SECRET_ACCESS_KEY };
  const client = new EC2Client({ endpoint, region, credentials });
  async function stop(): Promise<void> {
    client.destroy();
    await moto.stop("SIGKILL");
    ports.release();
  }
  const images = await until(() => client.send(new DescribeImagesCommand({})), "moto answers", {
    timeoutMs: 100_000,
  }).catch(async (cause) => {
    await stop();
    throw new Error(moto.output(), { cause });
  });

  async function instances() {
    const { Reservations = [] } = await client.send(new DescribeInstancesCommand({}));
    return Reservations.flatMap(({ Instances = [] }) => Instances).map((each) => ({
      id: each.InstanceId!,
      state: each.State!.Name,
      type: each.InstanceType,
      tags: Object.fromEntries(each.Tags!.map(({ Key, Value }) => [Key, Value])),
    }));
  }
  async function userDataOf(InstanceId: string): Promise<string> {
    const { UserData } = await client.send(new DescribeInstanceAttributeCommand({ InstanceId, Attribute: "userData" }));
    return Buffer.from(UserData!.Value!, "base64").toString();
  }
  return { endpoint, region, imageId: images.Images![0]!.ImageId!, instances, userDataOf, stop };
}
