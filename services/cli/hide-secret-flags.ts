import { HIDDEN } from "../../protocol/secrets/text.js";

const SECRET_FLAGS = ["--join", "--nats-password"];
const SECRET_VARIABLES = ["STADION_JOIN", "STADION_NATS_PASSWORD"];

/** Every user of a machine can read a command line. Setting the title overwrites it, and leaves `process.argv` whole. */
export function hideSecretFlags(): void {
  const words = process.argv.slice(1);
  const shown = words.map((word, index) => {
    const flag = SECRET_FLAGS.find((each) => word.startsWith(`${each}=`));
    return flag ? `${flag}=${HIDDEN}` : SECRET_FLAGS.includes(words[index - 1] ?? "") ? HIDDEN : word;
  });
  if (shown.some((word, index) => word !== words[index])) process.title = [process.argv0, ...shown].join(" ");
}

/** Once the flags have been read, so that no child process inherits these. */
export function forgetSecretVariables(): void {
  for (const name of SECRET_VARIABLES) delete process.env[name];
}
