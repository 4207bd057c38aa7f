import { existsSync } from "node:fs";
import path from "node:path";
import { chromium, type Browser } from "playwright-core";

/** The headless shell comes first: a whole browser spends a second of CPU on each window's own interface. */
const onPath = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
  (process.env.PATH ?? "").split(path.delimiter).map((folder) => path.join(folder, name)),
);

/** Undefined where none is installed. */
export const chromiumPath = process.env.STADION_CHROMIUM ?? onPath.find(existsSync);

/** It can resolve no name, so neither it nor the page reaches anything but loopback. */
export function launchChromium(): Promise<Browser> {
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return chromium.launch({ executablePath: chromiumPath, args });
}
