import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { CreateBucketCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { isOnPath, spawnCommand } from "./command.js";
import { reservePortRange } from "./ports.js";
import { until } from "./wait.js";

export const HAS_WEED = isOnPath("weed");
const credentials = { accessKeyId: "dummy-key", secretAccessKey: "dummy-secret" };

/** With these, the client looks for no other credentials. */
export const S3_VARIABLES = {
  AWS_ACCESS_KEY_ID: credentials.accessKeyId,
  AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
  AWS_SESSION_TOKEN: "",
  AWS_PROFILE: "",
  AWS_CONFIG_FILE: "/dev/null",
  AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
  AWS_EC2_METADATA_DISABLED: "true",
};

/** SeaweedFS on loopback, with one bucket. It checks signatures as S3 does. */
export async function startS3() {
  const folder = mkdtempSync(path.join(tmpdir(), "stadion-s3-"));
  const ports = await reservePortRange(8);
  const config = path.join(folder, "s3.json");
  const keys = { accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey };
  writeFileSync(config, JSON.stringify({ identities: [{ name: "test", credentials: [keys], actions: ["Admin"] }] }));
  const listeners = ["s3", "master", "volume", "filer"].flatMap((part, index) => [
    `-${part}.port=${ports.from + 2 * index}`,
    `-${part}.port.grpc=${ports.from + 2 * index + 1}`,
  ]);
  const weed = spawnCommand(
    "weed",
    [
      ...["server", `-dir=${folder}`, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", ...listeners],
      ...["-s3", `-s3.config=${config}`, "-s3.port.iceberg=0", "-master.peers=none"],
      ...[`-s3.localSocket=${folder}/s3.sock`, `-filer.localSocket=${folder}/filer.sock`],
      ...["-master.volumeSizeLimitMB=64", "-volume.max=30", "-volume.minFreeSpace=0"],
    ],
    { cwd: folder },
  );
  const endpoint = `http://127.0.0.1:${ports.from}`;
  const client = new S3Client({ endpoint, credentials, region: "us-east-1", forcePathStyle: true });
  const bucket = "studio";
  async function stop(): Promise<void> {
    client.destroy();
    await weed.stop("SIGKILL");
    ports.release();
    rmSync(folder, { recursive: true, force: true });
  }
  try {
    await until(() => client.send(new CreateBucketCommand({ Bucket: bucket })), "the bucket is made");
    await until(
      () => client.send(new PutObjectCommand({ Bucket: bucket, Key: "other", Body: "x" })),
      "it takes writes",
    );
  } catch (cause) {
    await stop();
    throw new Error(weed.output(), { cause });
  }
  return { endpoint, port: ports.from, bucket, stop };
}
