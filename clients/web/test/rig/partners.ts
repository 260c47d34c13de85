// Two domains that are linked as partners.

import { join } from "node:path";
import { after } from "node:test";
import { demo, Server } from "./server.ts";

/** Starts a.test and b.test for one file's tests. Each takes a list of people, as `demo` does. */
export async function startDomains(here: string, there: string) {
  const [a, b] = [new Server(demo(here, "--domain", "a.test")), new Server(demo(there, "--domain", "b.test"))];
  after(() => Promise.all([a.close(), b.close()]));
  return Promise.all([a.start(), b.start()]);
}

/** Starts the two domains, and links them. */
export async function startPartners(here: string, there: string) {
  const [a, b] = await startDomains(here, there);
  const [[ours = ""], [theirs = ""]] = [here.split(","), there.split(",")];
  for (const [from, sender, to, receiver] of [
    [a, ours, b, theirs],
    [b, theirs, a, ours],
  ] as const) {
    const file = join(from.folder, "peer");
    const [{ fingerprint }] = await from.cli(sender, ["peer", "export", "--out", file]);
    await to.cli(receiver, ["peer", "add", file, "--fingerprint", fingerprint]);
  }
  return [a, b] as const;
}
