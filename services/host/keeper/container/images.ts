import { createInterface } from "node:readline";
import type { Container } from "../../../../protocol/resources/index.js";
import { getOwn } from "../../../../protocol/resources/json.js";
import type { PodContext } from "../launcher.js";
import { relayImageOf } from "./configs.js";
import { engineProblem, isUnanswered, unlessMissing, type Engine } from "./engine.js";
import { explainPulls, type FailedPull } from "./pull-problems.js";
import { loginsFor, loginsIn, parseImage, type RegistryLogin } from "./registries.js";

/** The examples' image. It is never pulled: on Docker Hub the name may be anybody's. */
const EXAMPLE_GAME = "stadion/example-game";
const SILENCE_MINUTES_MAX = 10;
const PROGRESS_EVERY_MS = 2000;

interface PullMessage {
  id?: string;
  status?: string;
  progressDetail?: { current?: number };
  error?: string;
  errorDetail?: { message?: string };
}

function loginsOf(context: PodContext): RegistryLogin[] {
  return (context.placement.spec.template.spec.imagePullSecrets ?? []).flatMap(({ name = "" }) => {
    const secret = getOwn(context.inputs.secrets, name);
    const logins = secret && loginsIn(secret);
    if (logins) return logins;
    context.addNote(`the image pull Secret "${name}" ${secret ? "has no valid .dockerconfigjson" : "does not exist"}`);
    return [];
  });
}

async function pull(engine: Engine, context: PodContext, image: string, authconfig?: RegistryLogin): Promise<void> {
  const { repository, version } = parseImage(image);
  const giveUp = new AbortController();
  const stop = (): void => giveUp.abort(new Error("the server was stopped"));
  const stalled = new Error(`the engine reported no progress for ${SILENCE_MINUTES_MAX} minutes`);
  const silence = setTimeout(() => giveUp.abort(stalled), SILENCE_MINUTES_MAX * 60_000);
  const bytesByLayer = new Map<string | undefined, number>();
  let reportAt = 0;
  context.stopping.throwIfAborted();
  context.stopping.addEventListener("abort", stop);
  context.progress(`pulling ${image}`);
  try {
    const request = { fromImage: repository, tag: version, authconfig, abortSignal: giveUp.signal };
    for await (const line of createInterface({ input: await engine.streams.createImage(request) })) {
      silence.refresh();
      const { id, status, progressDetail, error, errorDetail } = JSON.parse(line || "{}") as PullMessage;
      // By now the status was 200, so a failure comes as one more message.
      if (errorDetail ?? error) throw new Error(errorDetail?.message ?? error);
      if (status !== "Downloading") continue;
      bytesByLayer.set(id, progressDetail?.current ?? 0);
      if (performance.now() < reportAt) continue;
      reportAt = performance.now() + PROGRESS_EVERY_MS;
      const bytes = [...bytesByLayer.values()].reduce((sum, each) => sum + each);
      context.progress(`pulling ${image}: ${Math.round(bytes / 2 ** 20)} MiB so far`);
    }
  } catch (error) {
    throw giveUp.signal.reason ?? error;
  } finally {
    clearTimeout(silence);
    context.stopping.removeEventListener("abort", stop);
    context.progress(undefined);
  }
}

/** Has the engine hold the image, by Kubernetes' rules for the pull policy and its default. */
export async function provideImage(
  engine: Engine,
  context: PodContext,
  { image = "", imagePullPolicy }: Pick<Container, "image" | "imagePullPolicy">,
): Promise<void> {
  // The name becomes part of a URL.
  if (!/^[a-z0-9][\w.:@/-]*$/i.test(image) || image.includes("..")) {
    throw new Error(`"${image}" is not an image's name: the container runtime needs one, such as example.com/arena:1`);
  }
  const { repository, version } = parseImage(image);
  const wanted = imagePullPolicy ?? (version === "latest" ? "Always" : "IfNotPresent");
  const policy = repository === EXAMPLE_GAME ? "Never" : wanted;
  if (policy !== "Always" && (await engine.api.getImage(image).inspect().catch(unlessMissing))) return;
  if (repository === EXAMPLE_GAME) {
    const build = `docker build -f deploy/Dockerfile --target example-game -t ${image} .`;
    throw new Error(`no registry has ${image}: build it with \`${build}\` in Stadion's source`);
  }
  if (policy === "Never") {
    throw new Error(`this host lacks the image ${image}, and its imagePullPolicy is Never: build or load it there`);
  }
  const logins = loginsFor(image, loginsOf(context));
  const tries: FailedPull[] = [];
  for (const login of logins.length > 0 ? logins : [undefined]) {
    try {
      return await pull(engine, context, image, login);
    } catch (error) {
      const problem = engineProblem(engine, error);
      if (isUnanswered(error) || context.stopping.aborted)
        throw new Error(`cannot pull ${image}: ${problem}`, { cause: error });
      tries.push({ image, problem, hadLogin: login !== undefined });
    }
  }
  const isRelay = image === relayImageOf(context);
  throw new Error(explainPulls(tries) + (isRelay ? ". It is the relay's image, and --relay-image names another" : ""));
}
