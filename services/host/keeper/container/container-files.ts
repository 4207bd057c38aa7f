/** Reads a container's own layer through the engine, which works after the container has stopped. */
import type { IncomingMessage } from "node:http";
import path from "node:path";
import { PassThrough } from "node:stream";
import type Docker from "dockerode";
import type { ReadEntry } from "tar";
import { StadionError } from "../../../../protocol/errors.js";
import { shown } from "../../../../protocol/resources/problems.js";
import { noSuchFile, notAFile, type GameFiles, type OpenFile } from "../files/game-files.js";
import { isWithin } from "../pod/inside.js";
import { unlessMissing } from "./engine.js";

const DELETED = 2;
/** Go's bits for what is not a regular file. The engine gives a mode in that form. */
const [FOLDER, LINK, OTHER] = [2 ** 31, 2 ** 27, 2 ** 26 + 2 ** 25 + 2 ** 24];

export class ContainerFiles implements GameFiles {
  constructor(
    private readonly container: Docker.Container,
    private readonly workingDir: string,
  ) {}

  /** The engine follows links, though never out of the container. So the path is checked before and after it has. */
  async open(file: string): Promise<OpenFile> {
    await this.check(file);
    const { Parser } = await import("tar");
    const archive = (await this.container.getArchive({ path: path.join(this.workingDir, file) })) as IncomingMessage;
    const content = new PassThrough();
    try {
      const entry = await new Promise<ReadEntry>((resolve, reject) => {
        const parser = new Parser({ strict: true }).once("entry", resolve);
        const fail = (error: Error): void => {
          reject(error);
          content.destroy(error);
        };
        content.on("error", () => {});
        parser.on("error", fail).on("end", () => reject(noSuchFile(file)));
        archive.on("error", fail).pipe(parser);
      });
      if (entry.type !== "File") throw notAFile(file, entry.type === "Directory");
      await this.check(file);
      entry.pipe(content);
      return { bytes: entry.size, read: () => content, close: () => archive.destroy() };
    } catch (error) {
      archive.destroy();
      throw error;
    }
  }

  /** Only what the container has made or changed: the rest is in its image. */
  async *list(): AsyncGenerator<string> {
    const changes = ((await this.container.changes()) ?? []) as { Path: string; Kind: number }[];
    const folders = new Set(changes.map(({ Path }) => path.dirname(Path)));
    for (const { Path, Kind } of changes) {
      if (Kind !== DELETED && !folders.has(Path) && Path !== this.workingDir && isWithin(Path, this.workingDir))
        yield path.relative(this.workingDir, Path);
    }
  }

  private async check(file: string): Promise<void> {
    const steps = file.split("/");
    let mode = 0;
    for (let count = 1; count <= steps.length; count++) {
      const query = { path: path.join(this.workingDir, ...steps.slice(0, count)) };
      const answer = (await this.container.infoArchive(query).catch(unlessMissing)) as IncomingMessage | undefined;
      if (!answer) throw noSuchFile(file);
      const stat = Buffer.from(String(answer.resume().headers["x-docker-container-path-stat"]), "base64");
      ({ mode } = JSON.parse(stat.toString()) as { mode: number });
      if (mode & LINK)
        throw new StadionError(
          "Forbidden",
          `${shown(file)} has a link in its path, and none in a container is followed`,
        );
    }
    if (mode & (FOLDER + OTHER)) throw notAFile(file, (mode & FOLDER) !== 0);
  }
}
