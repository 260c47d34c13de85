// The socket: one per tab, resumed from its cursor, so that listeners get each event once and in its room's order.

import { batch, signal } from "@preact/signals";
import { ApiError, api, hasCode, reasonOf, socketCredentials } from "../api/client.ts";
import { isEncrypted } from "../api/sealing.ts";
import type { RoomEvent, Schemas } from "../api/types.ts";
import { openInOrder } from "./opening.ts";
import { signInAgain } from "./session.ts";

const HEARTBEAT_MS = 15_000;
const MAX_RETRY_MS = 8000;

const offer: Schemas["Offer"] = {
  min_version: 1,
  max_version: 1,
  client: "parley-web",
  profile: {
    identity: "dpop-es256",
    authorization: "cedar",
    audit: "merkle-sha256",
    crypto: "ed25519-sha256-aes256gcm",
    durability: "accepted_local",
  },
};

function topic<T = void>() {
  const listeners = new Set<(value: T) => void>();
  const listen = (listener: (value: T) => void) => {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  };
  const tell = (value: T) => {
    for (const listener of [...listeners]) listener(value);
  };
  return [listen, tell] as const;
}

const [onEvent, tellEvent] = topic<RoomEvent>();
const [onTyping, tellTyping] = topic<Schemas["Typing"]>();
const [onRead, tellRead] = topic<Schemas["RoomRead"]>();
/** A room's standing or owner, or what waits for its host, has changed without an event. */
const [onChanged, tellChanged] = topic<string>();
const [onElevations, tellElevations] = topic();
const [onAsks, tellAsks] = topic();
const [onConnect, tellConnect] = topic();
/** The stream starts from a new cursor: whatever was read before it may be out of date. */
const [onStart, tellStart] = topic();

const tellEvents = (events: RoomEvent[]) => batch(() => events.forEach(tellEvent));

/** Each returns the function that stops listening. */
export { onAsks, onChanged, onConnect, onElevations, onEvent, onRead, onStart, onTyping };

export const connection = signal<"connecting" | "online" | "offline">("connecting");
/** Why the server refuses the socket, when it is reachable and does. */
export const refusal = signal("");

let cursor = "";
let welcomed: WebSocket | undefined;
let stopWaiting = () => {};

/** Whether every event from now on will reach the listeners. */
export const hasStarted = () => cursor !== "";

/** Sends a frame that may be lost, such as a typing notice. */
export const sendFrame = (frame: Schemas["ClientFrame"]) => welcomed?.send(JSON.stringify(frame));

export const reconnectNow = () => stopWaiting();

/** Stays connected until the device is revoked. `snapshot` loads the state to start from, and returns its cursor. */
export async function runStream(snapshot: () => Promise<string>) {
  addEventListener("online", reconnectNow);
  document.addEventListener("visibilitychange", reconnectNow);
  for (let failures = 0; ; failures++) {
    let askedMs = 0;
    try {
      if (!cursor) {
        cursor = await snapshot();
        tellStart();
      }
      await listen();
    } catch (error) {
      if (hasCode(error, "revoked", "unauthenticated")) return signInAgain();
      if (hasCode(error, "invalid_cursor")) cursor = "";
      if (hasCode(error, "unavailable", "rate_limited")) askedMs = error.retryAfterMs;
      // The clock may have been changed, and any answer over HTTP tells the server's time.
      if (hasCode(error, "invalid_proof")) await api.get("/v1/server").catch(() => {});
      refusal.value = hasCode(error, "unavailable", "token_expired", "invalid_cursor") ? "" : reasonOf(error);
    }
    if (connection.value === "online") failures = 0;
    connection.value = failures === 0 ? "connecting" : "offline";
    await new Promise<void>((resolve) => {
      stopWaiting = resolve;
      setTimeout(resolve, askedMs + Math.min(MAX_RETRY_MS, 250 * 2 ** failures) * (0.5 + Math.random() / 2));
    });
  }
}

/** Runs one socket, and throws why it ended. */
async function listen() {
  let { credentials, expiresAt } = await socketCredentials();
  const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/v1/socket`);
  const { promise: ended, reject: end } = Promise.withResolvers<never>();
  const lost = () => end(new ApiError({ code: "unavailable", message: "the connection was lost" }, 0));

  let heard = true;
  const heartbeat = setInterval(async () => {
    if (!heard) return lost();
    heard = false;
    sendFrame({ ping: true });
    const fresh = await socketCredentials().catch(end);
    if (!fresh || fresh.expiresAt === expiresAt) return;
    expiresAt = fresh.expiresAt;
    sendFrame({ renew: fresh.credentials });
  }, HEARTBEAT_MS);

  addEventListener("offline", lost);
  socket.onclose = lost;
  socket.onopen = () => socket.send(JSON.stringify({ hello: { ...credentials, offer, sync: true, since: cursor } }));
  socket.onmessage = ({ data }) => {
    heard = true;
    const frame: Schemas["ServerFrame"] = JSON.parse(data);
    if (frame.error) end(new ApiError(frame.error, 0));
    if (frame.welcome) {
      welcomed = socket;
      connection.value = "online";
      tellConnect();
    }
    if (frame.sync) {
      for (const event of frame.sync.events) if (isEncrypted(event.room_id)) openInOrder(event, tellEvents);
      tellEvents(frame.sync.events.filter((event) => !isEncrypted(event.room_id)));
      cursor = frame.sync.cursor;
    }
    if (frame.read) tellRead(frame.read);
    if (frame.changed) tellChanged(frame.changed);
    if (frame.elevations) tellElevations();
    if (frame.asks) tellAsks();
    if (frame.typing) tellTyping(frame.typing);
  };

  await ended.finally(() => {
    clearInterval(heartbeat);
    removeEventListener("offline", lost);
    welcomed = undefined;
    socket.onmessage = null;
    socket.close();
  });
}
