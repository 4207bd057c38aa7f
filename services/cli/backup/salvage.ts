import { existsSync } from "node:fs";
import { StadionError } from "../../../protocol/errors.js";
import { encodeBackup } from "../../lib/backup/index.js";
import { Lifetime, writePrivateFile } from "../../lib/system/index.js";
import { print } from "../../lib/terminal/terminal.js";
import { salvageFrom } from "../../server/restore.js";
import { openTarget, type RestoreFlags } from "./restore.js";
import { summaryOf } from "./summary.js";

/** The flags that chose the cluster. Without them, `restore --replace` could discard the journal of another. */
function clusterFlags({ config, data, kubeconfig, nats = [], natsCa, natsCreds, natsUser }: RestoreFlags): string[] {
  const given = {
    config,
    data,
    kubeconfig,
    nats: nats.join(","),
    "nats-ca": natsCa,
    "nats-creds": natsCreds,
    "nats-user": natsUser,
  };
  return Object.entries(given).flatMap(([name, value]) => (value ? [`--${name}`, value] : []));
}

export async function salvage(file: string, flags: RestoreFlags): Promise<void> {
  if (existsSync(file)) {
    throw new StadionError(
      "AlreadyExists",
      `${file} exists, and may be a better backup than this one: give a new file`,
    );
  }
  const lifetime = new Lifetime();
  try {
    const salvaged = await salvageFrom(await openTarget(flags, lifetime));
    writePrivateFile(file, Buffer.concat(await encodeBackup(salvaged)));
    print(`Saved ${summaryOf(salvaged)} to ${file}.`);
    const restore = ["stadion restore", file, "--replace", ...clusterFlags(flags)].join(" ");
    print(`Writes that the journal has lost are not in it. To go on with it, run \`${restore}\`.`);
  } finally {
    await lifetime.stopAll();
  }
}
