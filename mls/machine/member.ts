// A device's side of encrypted rooms, the same in the browser and in Go. Each call
// either stores all that it did since it last wrote or, like a crash, none of it.

import { Device } from "./device.ts";
import { classOf, type Host, type RoomEvent, type Routing, refusal, type SearchQuery, type Submission } from "./host.ts";
import { eventKey, type Kept } from "./kept.ts";
import { type Meeting, openMeeting, openMinutes, shareAgenda } from "./meeting.ts";
import { ownDevices, passHistory, receiveHistory } from "./parcels.ts";
import { Records } from "./records.ts";
import { Room } from "./room.ts";
import { SealedKeys } from "./sealed.ts";
import { search } from "./search.ts";

export class Member {
  private readonly records: Records;
  private readonly rooms = new Map<string, Room>();
  private device!: Device;

  constructor(private readonly host: Host) {
    this.records = new Records(host);
  }

  /** Offers this device to sealed rooms, unless it has. Every other call does so too. */
  publish() {
    return this.call(async () => {});
  }

  /** Returns events of any rooms, in the order given, as managed rooms would have given them. */
  open(events: RoomEvent[]) {
    return this.call(async () => {
      const opened = await this.openEach(events);
      const filled = opened.some(({ unreadable }) => unreadable === "before_device") && (await this.takeParcels()) > 0;
      return filled ? this.openEach(events) : opened;
    });
  }

  /** Fills in the blanks that the server leaves for a meeting's words. The chair's device also repeats the agenda for newcomers. */
  openMeeting<M extends Meeting>(id: string, meeting: M) {
    return this.call(async () => openMeeting(await this.room(id), meeting));
  }

  openMinutes(id: string, minutes: string) {
    return this.call(async () => openMinutes(await this.room(id), minutes));
  }

  /** Encrypts and submits in order, after a commit if the room needs one. */
  send(id: string, submissions: Submission[]) {
    return this.call(async () => {
      const room = await this.room(id);
      await shareAgenda(room);
      return room.outbox.send(submissions);
    });
  }

  /** The plaintext of a send that has left this device, and is not in the room yet. */
  unsent(room: string, sent: Routing) {
    return this.call(async () => (await this.room(room)).outbox.unsent(sent));
  }

  /** Erases what is kept of a room that has been deleted. */
  forget(id: string) {
    return this.call(async () => (await this.room(id)).forget());
  }

  /** Brings the room's keys in line with its roster now, which spares its next sender. */
  settle(id: string) {
    return this.call(async () => {
      const room = await this.room(id);
      await room.catchUp();
      await room.keys.prepare(await room.keys.prepare());
    });
  }

  keyholders(id: string) {
    return this.call(async () => {
      const room = await this.room(id);
      if (!(room.keys instanceof SealedKeys)) throw refusal("invalid_request", "only a sealed room has a list of devices");
      await room.catchUp();
      return room.keys.keyholders();
    });
  }

  /** The newest first. */
  search(query: SearchQuery) {
    return this.call(async () => {
      await this.takeParcels();
      return search(await this.retained(query.rooms), query);
    });
  }

  countMentions(id: string, afterSeq: number) {
    return this.call(async () => {
      const [room] = await this.readable([id]);
      return room ? room.kept.countMentions(afterSeq) : 0;
    });
  }

  /** This one is first. */
  ownDevices() {
    return this.call(async () => {
      const isThis = ({ device_id }: { device_id: string }) => Number(device_id === this.device.id);
      return (await ownDevices(this.host)).map(({ holder }) => holder).sort((a, b) => isThis(b) - isThis(a));
    });
  }

  /** Call it only once the person has compared the other device's safety number, since a server can list any device. */
  passHistory(device: string, rooms: string[]) {
    const sealed = rooms.filter((id) => classOf(id) === "c3");
    return this.call(async () => passHistory(this.host, this.device, device, await this.retained(sealed)));
  }

  receiveHistory() {
    return this.call(() => this.takeParcels());
  }

  /** An archive keeps what is deleted, and every room that it is in is told so. */
  setArchive(archive: boolean) {
    return this.call(() => this.device.setArchive(archive));
  }

  /** Events as they were said, with no edit applied, from before a seq backwards. In an archive, deleted ones have their content. */
  versions(id: string, before: number, limit: number) {
    return this.call(async () => {
      if (!before) await (await this.room(id)).refresh();
      return this.storedVersions(id, before, limit);
    });
  }

  /** The same from the store alone, so it also answers for a device that has been revoked. */
  async storedVersions(id: string, before: number, limit: number) {
    const events: RoomEvent[] = [];
    const end = eventKey(id, before || Number.MAX_SAFE_INTEGER);
    await this.records.scan<Kept>(eventKey(id, 0), end, ({ event }) => events.push(event) < limit);
    return events;
  }

  private async call<T>(work: () => Promise<T>) {
    try {
      if (await this.records.changedElsewhere()) {
        this.rooms.clear();
        this.device = await Device.load(this.host, this.records);
      }
      await this.device.publish();
      const result = await work();
      await this.records.flush();
      // A Welcome may have used up the stock. If this fails, the next call begins with it, and reports why.
      await this.device.publish().catch(() => this.records.abandon());
      await this.records.flush();
      return result;
    } catch (error) {
      this.records.abandon();
      throw error;
    }
  }

  private async room(id: string) {
    const room = this.rooms.get(id) ?? (await Room.load(id, this.host, this.records, this.device));
    this.rooms.set(id, room);
    return room;
  }

  private async readable(ids: string[]) {
    const rooms: Room[] = [];
    for (const id of ids) {
      const room = await this.room(id);
      if (await room.refresh()) rooms.push(room);
    }
    return rooms;
  }

  private async retained(ids: string[]) {
    const rooms = await this.readable(ids);
    for (const room of rooms) await room.dropExpired();
    return rooms;
  }

  private async openEach(events: RoomEvent[]) {
    const opened = [...events];
    for (const id of new Set(events.map(({ room_id }) => room_id))) {
      if (classOf(id) === "c1") continue;
      const places = events.flatMap(({ room_id }, i) => (room_id === id ? [i] : []));
      const results = await (await this.room(id)).open(places.map((i) => events[i] as RoomEvent));
      for (const [i, place] of places.entries()) opened[place] = results[i] as RoomEvent;
    }
    return opened;
  }

  private takeParcels() {
    return receiveHistory(this.host, this.records, this.device, (id) => this.room(id));
  }
}
