import { InvalidArgumentError, type Option } from "commander";
import type { BucketName } from "../../server/store-settings.js";
import { flag } from "./parsers.js";

function bucketName(text: string): BucketName {
  const [, bucket, rest = ""] = /^s3:\/\/([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])((?:\/[\w.=-]*)*)$/.exec(text) ?? [];
  const steps = rest.split("/").filter(Boolean);
  if (bucket && rest.length <= 128 && !steps.some((step) => /^\.+$/.test(step)))
    return { bucket, prefix: steps.join("/") };
  throw new InvalidArgumentError(
    "Give s3://BUCKET/PREFIX, with up to 128 letters, digits and - _ . = / in the prefix.",
  );
}

export const storeFlags = (): Option[] =>
  [
    flag("--store <s3://bucket/prefix>", "where logs, collected files and pushed builds are kept").argParser(
      bucketName,
    ),
    flag("--store-endpoint <url>", "for a store other than Amazon's; hosts must reach it too"),
    flag("--store-region <region>", "the bucket's region; by default AWS_REGION, or us-east-1"),
  ].map((option) => option.helpGroup("The store:"));
