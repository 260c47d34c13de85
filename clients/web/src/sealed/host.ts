// What this browser gives the member of encrypted rooms. Its tabs take turns at one store.

import { devicePublicKey, request } from "../../../../homeserver/pages/static/device.js";
import { Device } from "../../../../mls/machine/device.ts";
import { addressOf, type Host, type Outcome, type Server } from "../../../../mls/machine/host.ts";
import { Records } from "../../../../mls/machine/records.ts";
import { ApiError, postAsIs } from "../api/client.ts";
import type { Submission } from "../api/types.ts";
import { pause } from "../durations.ts";
import { self } from "../state/session.ts";
import { loadPrimitives } from "./primitives.ts";
import { store } from "./store.ts";

const server: Server = {
  request,
  async submit(room, submissions) {
    const outcomes: Outcome[] = [];
    for (const submission of submissions) {
      try {
        outcomes.push({ receipt: await postAsIs(room, submission as Submission) });
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        outcomes.push({ error });
      }
    }
    return outcomes;
  },
};

async function start(): Promise<Host> {
  const primitives = await loadPrimitives();
  return {
    self: { address: addressOf(self.peek().person), harnessKey: primitives.toBase64(await devicePublicKey()) },
    primitives,
    store,
    server,
    now: Date.now,
    pause,
  };
}

let host: Host | undefined;

export async function withHost<T>(work: (host: Host) => Promise<T>) {
  return await navigator.locks.request("parley-member", async () => {
    host ??= await start();
    return work(host);
  });
}

/** Offers this device to sealed rooms. It needs none of the code of groups, which is most of the member. */
export const publishDevice = () =>
  withHost(async (host) => {
    const records = new Records(host);
    await (await Device.load(host, records)).publish();
    await records.flush();
  });
