// Runs the member of encrypted rooms in this browser. Each tab has one, and they take turns at one store.

import { devicePublicKey, request } from "../../../../homeserver/pages/static/device.js";
import { addressOf, type Outcome, type Server } from "../../../../mls/machine/host.ts";
import { Member } from "../../../../mls/machine/member.ts";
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

async function start() {
  const primitives = await loadPrimitives();
  return new Member({
    self: { address: addressOf(self.peek().person), harnessKey: primitives.toBase64(await devicePublicKey()) },
    primitives,
    store,
    server,
    now: Date.now,
    pause,
  });
}

let member: Member | undefined;

export async function run<T>(work: (member: Member) => Promise<T>) {
  return await navigator.locks.request("parley-member", async () => {
    member ??= await start();
    return work(member);
  });
}
