// History between two devices of one person. Each parcel is a group of those two alone and
// one message in it, so it has MLS's secrecy and its check of who sent it.

import { readPackage } from "./commit.ts";
import { check, isSpoken } from "./content.ts";
import { type DeviceCredential, hexOf, keyholderOf } from "./credential.ts";
import type { Device } from "./device.ts";
import { Group } from "./group.ts";
import { type Content, classOf, type Host, refusal, seqOf, textOf, utf8 } from "./host.ts";
import { blamingSender, Undecryptable } from "./keys.ts";
import type { Records } from "./records.ts";
import type { Room } from "./room.ts";
import { acceptWelcome } from "./welcome.ts";

/** In UTF-16 units, each of which may take three bytes, and four once in base64. */
const PARCEL_CHARACTERS = 200_000;
const PURPOSE = utf8("parley/parcel/v1");

type Passed = [eventId: string, content: Content];

export async function ownDevices({ server, primitives }: Host) {
  const { devices } = await server.request<{ devices: { credential: DeviceCredential; last_resort: string }[] }>("GET", "/v1/me/devices");
  return Promise.all(
    devices.map(async ({ credential, last_resort }) => ({ holder: await keyholderOf(primitives, credential), last_resort })),
  );
}

/** Returns how many events it passed. */
export async function passHistory(host: Host, device: Device, to: string, rooms: Room[]) {
  const { primitives, server, self } = host;
  const other = (await ownDevices(host)).find(
    ({ holder }) => holder.device_id === to && holder.address === self.address && to !== device.id,
  );
  const keyPackage = other && (await readPackage(primitives, to, other.last_resort, new Set()));
  if (!keyPackage) throw refusal("not_found", "you have no other device with that ID");

  const post = async (room: string, events: Passed[]) => {
    const id = hexOf(primitives.suite.rng.randomBytes(16));
    const { next, welcome } = await (await Group.found(primitives, `parcel ${id}`, await device.newPackage())).commit([], [keyPackage]);
    const message = primitives.toBase64(await next.encrypt(PURPOSE, utf8(JSON.stringify({ room, events }))));
    await server.request("PUT", "/v1/me/parcels", { id, to, welcome, message });
    return events.length;
  };
  let passed = 0;
  for (const room of rooms) {
    let [events, size]: [Passed[], number] = [[], 0];
    await room.kept.scan(Number.MAX_SAFE_INTEGER, async ({ event }) => {
      if (!isSpoken(event.type) || !event.content || event.deleted) return true;
      const item: Passed = [event.event_id, event.content];
      const length = JSON.stringify(item).length;
      if (size > 0 && size + length > PARCEL_CHARACTERS) [passed, events, size] = [passed + (await post(room.id, events)), [], 0];
      events.push(item);
      size += length;
      return true;
    });
    if (size > 0) passed += await post(room.id, events);
  }
  return passed;
}

/** Reads the parcels that wait, and returns how many events they made readable. */
export async function receiveHistory(host: Host, records: Records, device: Device, roomOf: (id: string) => Promise<Room>) {
  for (let filled = 0; ; ) {
    const { parcel } = await host.server.request<{ parcel?: { id: string; welcome: string; message: string } }>("GET", "/v1/me/parcels");
    if (!parcel) return filled;
    try {
      const group = await acceptWelcome(host.primitives, device, parcel.welcome);
      const { room, events } = await blamingSender(async (): Promise<{ room: string; events: Passed[] }> => {
        const plaintext = await (group as Group).decrypt(host.self.address, PURPOSE, host.primitives.fromBase64(parcel.message));
        const passed = JSON.parse(textOf(plaintext));
        if (classOf(passed.room) !== "c3" || !passed.events.every(Array.isArray)) throw new Error("it is not history");
        return passed;
      });
      filled += await fill(await roomOf(room), events);
    } catch (error) {
      if (!(error instanceof Undecryptable)) throw error;
    }
    await records.flush();
    await host.server.request("DELETE", `/v1/me/parcels/${encodeURIComponent(parcel.id)}`);
  }
}

/** Only what the room's own log shows to be missing is filled in. */
async function fill(room: Room, events: Passed[]) {
  let filled = 0;
  for (const [eventId, content] of (await room.refresh()) ? events : []) {
    const kept = await room.kept.get(seqOf(String(eventId)));
    if (kept?.event.event_id !== eventId || kept.event.unreadable !== "before_device" || kept.event.deleted) continue;
    await blamingSender(() => check(room.host.primitives, kept.event.type, content));
    await room.kept.read(kept, content);
    filled++;
  }
  return filled;
}
