// Sending to a room that a partner owns, or that is changing owners.

import { signal } from "@preact/signals";
import { api, hasCode, hosts } from "../api/client.ts";
import type { Submission } from "../api/types.ts";
import { pause } from "../durations.ts";
import { refreshRoom } from "../state/rooms.ts";
import { signFor } from "./origin.ts";

const PAUSE_MS = 500;
const MAX_TRIES = 40;

/** By room, the page at which its host wants a passkey before it takes any more. */
export const reproofs = signal<Record<string, string | undefined>>({});

/** A room that is frozen or has moved stores nothing, so it is safe to try again, for whoever owns it by then. */
export async function sendShared(room: string, submission: Submission) {
  let host = hosts.get(room);
  for (let tries = 1; ; tries++) {
    try {
      const body = host ? await signFor(room, host, submission) : submission;
      const receipt = await api.post("/v1/rooms/{room}/events", { room, body });
      if (reproofs.value[room]) reproofs.value = { ...reproofs.value, [room]: undefined };
      return receipt;
    } catch (error) {
      if (hasCode(error, "approval_pending")) reproofs.value = { ...reproofs.value, [room]: error.approvalUrl };
      if (!hasCode(error, "room_moved", "room_frozen") || tries === MAX_TRIES) throw error;
      if (error.ownerDomain && error.ownerDomain !== host) {
        host = error.ownerDomain;
        void refreshRoom(room);
      } else await pause(PAUSE_MS);
    }
  }
}
