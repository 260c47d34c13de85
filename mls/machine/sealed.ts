// A sealed room's keys: follows its commits, and makes one when the room needs it.

import { type CommitContent, commitTo, groupId, isEpochOf, type Plan } from "./commit.ts";
import { Group, MESSAGES_PER_EPOCH, type Ratchet } from "./group.ts";
import { addressOf, codeOf, isAgent, type Keyholder, type Keyholders, type RoomEvent, refusal, roomPath } from "./host.ts";
import { blamingSender, type RoomContext, type RoomKeys, Undecryptable } from "./keys.ts";
import { acceptWelcome } from "./welcome.ts";

/** A device replaces its leaf's keys this often, so that a theft of them does not last. */
const RENEW_MS = 7 * 86_400_000;
/** Keeps two devices that cannot read each other's commits from filling the room with more. */
const REPAIR_GAP_MS = 10_000;
/** A renewal can wait, and a try at one holds up the device's other rooms if this one's owner hangs. */
const RENEW_GAP_MS = 3_600_000;
const MAX_ATTEMPTS = 30;

interface State {
  /** That of the last commit in the log. */
  epoch: number;
  /** The saved group, which is usable only if its epoch is that one. */
  held?: { epoch: number; event: string; renewedAt: number };
  /** Own commits that may yet appear in the log, which a successor does only after any that this device has missed. */
  pending: { key: string; epoch: number }[];
  /** The group has been found to agree with the roster and the rule for agents. */
  checked?: boolean;
  /** The log says that this device is in a group that it could not enter. */
  stranded?: boolean;
  repairedAt?: number;
  /** The greatest epoch that this device has held. It is past the present one only if the log went back. */
  furthest?: number;
  /** The epochs of which a copy is kept, until the open round's contributions are revealed. */
  reserved?: number[];
}

interface Copy {
  group: string;
  ratchets: Ratchet[];
}

interface Pending extends Copy {
  renews: boolean;
}

/** Decoding a large group is slow, so it outlives the rest of what is cached. */
const decoded = new WeakMap<object, Map<string, { event: string; group: Group }>>();

export class SealedKeys implements RoomKeys {
  private group: Group | undefined;
  private proposed: { key: string; group: Group } | undefined;
  private readonly copies = new Map<number, Group>();

  private constructor(
    private readonly room: RoomContext,
    private readonly state: State,
  ) {}

  static async load(room: RoomContext) {
    return new SealedKeys(room, (await room.records.get<State>(`keys/${room.id}`)) ?? { epoch: 0, pending: [] });
  }

  get commit() {
    return this.state.held?.event;
  }

  async follow(event: RoomEvent, again: boolean) {
    if (event.type.startsWith("member.") || event.type.startsWith("sealed.")) this.update({ checked: false });
    if (event.type !== "sealed.commit" || !event.content) return undefined;
    const content = event.content as unknown as CommitContent;
    if (again) return void this.update({ epoch: content.epoch });

    const before = (await (await this.saved())?.leaves())?.map(({ holder }) => holder) ?? [];
    const expected = [...content.devices, ...(content.left_out ?? [])].includes(this.room.device.id);
    const entered = await this.enter(event, content).catch((error) => (error instanceof Undecryptable ? error : Promise.reject(error)));
    for (const { key, epoch } of this.state.pending) if (epoch <= content.epoch) this.room.records.delete(this.keyOf(`commit/${key}`));
    const pending = this.state.pending.filter(({ epoch }) => epoch > content.epoch);
    this.update({ epoch: content.epoch, pending, stranded: expected && !Array.isArray(entered) });
    if (this.state.stranded) this.room.device.doubtStock(); // The server may be giving out KeyPackages that it has no keys for.
    if (entered instanceof Undecryptable) throw entered;

    const known = new Set(before.map(({ device_id }) => device_id));
    const kept = new Set(content.devices);
    const [added, removed] = [
      entered?.filter(({ device_id }) => !known.has(device_id)),
      before.filter(({ device_id }) => !kept.has(device_id)),
    ];
    return { epoch: content.epoch, added, removed, left_out: content.left_out };
  }

  /** Moves to the epoch that a commit begins, and returns its devices, unless this is not one of them. */
  private async enter(event: RoomEvent, content: CommitContent) {
    const { host, records, device, id } = this.room;
    const { held, furthest = 0 } = this.state;
    const own = this.state.pending.some(({ key }) => key === event.key)
      ? await records.get<Pending>(this.keyOf(`commit/${event.key}`))
      : undefined;
    let [next, renewedAt]: [Group | undefined, number] = [undefined, own?.renews ? host.now() : (held?.renewedAt ?? 0)];
    if (own && addressOf(event.sender) === host.self.address) {
      next =
        this.proposed && this.proposed.key === event.key ? this.proposed.group : Group.restore(host.primitives, own.group, own.ratchets);
    } else {
      // Someone who left the room and came back has missed the commits in between.
      const group = content.epoch === this.state.epoch + 1 ? await this.usable() : undefined;
      if (group && content.commit) next = await blamingSender(() => group.process(content.commit as string, addressOf(event.sender)));
      if (!next && content.welcome) {
        next = await acceptWelcome(host.primitives, device, content.welcome);
        // An epoch that comes a second time may be a group whose ratchet this device has used.
        renewedAt = content.epoch > furthest ? host.now() : 0;
      }
      if (!next && group && content.devices.includes(device.id) && (await group.keyholder(group.ownLeaf))?.device_id === device.id) {
        throw new Undecryptable("invalid", "the commit takes out a device that it lists");
      }
    }
    if (!next) return undefined;
    const holders = (await next.leaves()).map(({ holder }) => holder);
    const listed = holders.map(({ device_id }) => device_id).sort();
    if (!isEpochOf(next, id, content.epoch) || listed.join() !== [...content.devices].sort().join()) {
      throw new Undecryptable("invalid", "the group is not the one that the commit declares");
    }
    this.group = next;
    this.remember(event.event_id, next);
    records.set(this.keyOf("group"), next === this.proposed?.group && own ? own.group : next.save());
    records.set(this.keyOf("ratchets"), next.ratchets);
    this.update({ held: { epoch: content.epoch, event: event.event_id, renewedAt }, furthest: Math.max(furthest, content.epoch) });
    return holders;
  }

  async maintain() {
    const { held, epoch, stranded, repairedAt = 0 } = this.state;
    const now = this.room.host.now();
    const due = stranded || (held?.epoch === epoch && now - held.renewedAt > RENEW_MS);
    if (!due || Math.abs(now - repairedAt) < (stranded ? REPAIR_GAP_MS : RENEW_GAP_MS)) return;
    this.update({ repairedAt: now });
    // A reader loses nothing by a refusal, as in an archived room, and tries again later.
    await this.tryCommit(true).catch((error) => codeOf(error) || Promise.reject(error));
  }

  async prepare(stale?: number) {
    let doubted = stale === this.state.epoch;
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const group = await this.sendable();
      const due = !group || group.sent >= MESSAGES_PER_EPOCH || this.room.host.now() - (this.state.held?.renewedAt ?? 0) > RENEW_MS;
      if (!due && !doubted && (await this.agrees(group))) return this.state.epoch;
      doubted = false;
      if (attempt > 0) await this.room.host.pause(2 * attempt ** 2); // A partner's copy may be behind the room's owner.
      await this.tryCommit(due);
    }
    throw refusal("unavailable", "the room's keys are changing faster than this device can follow; try again");
  }

  /** Makes one try at a commit, if the room needs one or `due` is set, and catches up with whoever won. */
  private async tryCommit(due: boolean) {
    try {
      await this.propose(due);
    } catch (error) {
      if (codeOf(error) !== "stale_epoch") throw error;
    }
    await this.room.catchUp();
  }

  private async propose(due: boolean, afresh = false): Promise<void> {
    const { host, records, device, id } = this.room;
    const own = afresh ? undefined : await this.sendable();
    const plan = await this.plan(!own);
    const [{ epoch }, held] = [plan, plan.afresh ? undefined : own];
    if (held && plan.settled && !due) return this.refuseStrangers(held);

    const group = held ?? (await Group.found(host.primitives, groupId(id, epoch, device.id), await device.newPackage()));
    const made = await commitTo(host.primitives, device, group, plan).catch((error) => (held ? undefined : Promise.reject(error)));
    if (!made) return this.propose(true, true); // An earlier commit left the tree in a state that the library refuses.
    await this.refuseStrangers(made.next);

    const devices = (await made.next.leaves()).map(({ holder }) => holder.device_id);
    const added = new Set(devices);
    const content: CommitContent = {
      epoch: epoch + 1,
      membership_epoch: plan.membership_epoch,
      devices,
      left_out: plan.devices.map(({ device_id }) => device_id).filter((other) => !added.has(other)),
      commit: held && made.commit,
      welcome: made.welcome,
    };
    const key = `${host.now().toString(36)}-${host.primitives.toBase64(host.primitives.suite.rng.randomBytes(9))}`;
    const pending: Pending = { group: made.next.save(), ratchets: made.next.ratchets, renews: made.renews || !held };
    this.proposed = { key, group: made.next };
    records.set(this.keyOf(`commit/${key}`), pending);
    this.update({ pending: [...this.state.pending, { key, epoch: content.epoch }] });
    await records.flush(); // Only the log says whether it won, so a crash or a lost answer changes nothing.
    const [outcome] = await host.server.submit(id, [{ type: "sealed.commit", key, content: { ...content } }]);
    if (outcome?.error) throw outcome.error;
  }

  private async plan(afresh: boolean) {
    const { host, device, id } = this.room;
    const ask = () =>
      host.server.request<Plan>("POST", roomPath(id, "sealing/plans"), { device_id: device.id, epoch: this.state.epoch, afresh });
    return ask().catch(async (error) => {
      if (codeOf(error) !== "conflict") throw error;
      device.doubtStock(); // The server knows this harness as another device, or as none.
      await device.publish();
      return ask();
    });
  }

  private async agrees(group: Group) {
    if (!this.state.checked) this.update({ checked: !(await this.strangerIn(group)) });
    return this.state.checked;
  }

  /** A device that the server wants in the group, though members are not shown that it may read. */
  private async strangerIn(group: Group) {
    const holders = (await group.leaves()).map(({ holder }) => holder);
    const people = await this.room.roster.joined();
    const providers = holders.some(({ address }) => isAgent(address)) ? await this.providers() : [];
    return holders.find(({ address, provider }) => !people[address] || (isAgent(address) && !providers.includes(provider ?? "")));
  }

  private async refuseStrangers(group: Group) {
    if (!(await this.strangerIn(group))) return;
    this.room.roster.forget();
    const stranger = await this.strangerIn(group);
    if (!stranger) return;
    // Someone who was removed since the plan was made is in no later one.
    const { devices } = await this.plan(false);
    if (!devices.some(({ device_id }) => device_id === stranger.device_id)) throw refusal("stale_epoch", "the roster has changed");
    this.room.roster.forget();
    if (!(await this.strangerIn(group))) return;
    throw refusal(
      "forbidden",
      `the server asks for ${stranger.address} to hold this room's keys, but the room does not admit them; nothing was sent`,
    );
  }

  private async providers() {
    return (await this.room.host.server.request<{ providers: string[] }>("GET", roomPath(this.room.id, "sealing"))).providers;
  }

  async encrypt(binding: Uint8Array, plaintext: Uint8Array) {
    const group = (await this.usable()) as Group;
    this.room.records.set(this.keyOf("ratchets"), group.ratchets);
    return group.encrypt(binding, plaintext);
  }

  async decrypt(epoch: number, sender: string, binding: Uint8Array, ciphertext: Uint8Array, reserved?: number) {
    const expected = reserved ?? this.state.epoch;
    if (epoch !== expected && expected > 0) throw new Undecryptable("invalid", "the message is of another epoch");
    const group = await (reserved === undefined ? this.usable() : this.copyOf(reserved));
    if (!group) throw new Undecryptable("before_device", "this device is not in the group");
    if (reserved === undefined) this.room.records.set(this.keyOf("ratchets"), group.ratchets);
    return blamingSender(() => group.decrypt(sender, binding, ciphertext));
  }

  async reserve() {
    const { epoch, reserved = [] } = this.state;
    const group = await this.usable();
    if (!group) throw new Undecryptable("before_device", "this device is not in the group");
    if (reserved.includes(epoch)) return epoch;
    this.room.records.set(this.keyOf(`reserved/${epoch}`), { group: group.save(), ratchets: [...group.ratchets] } satisfies Copy);
    this.update({ reserved: [...reserved, epoch] });
    return epoch;
  }

  release() {
    for (const epoch of this.state.reserved ?? []) this.room.records.delete(this.keyOf(`reserved/${epoch}`));
    this.copies.clear();
    this.update({ reserved: undefined });
  }

  private async copyOf(epoch: number) {
    const copy = this.copies.has(epoch) ? undefined : await this.room.records.get<Copy>(this.keyOf(`reserved/${epoch}`));
    if (copy) this.copies.set(epoch, Group.restore(this.room.host.primitives, copy.group, copy.ratchets));
    return this.copies.get(epoch);
  }

  async keyholders(): Promise<Keyholders> {
    const group = await this.saved();
    const devices: Keyholder[] = (await group?.leaves())?.map(({ holder }) => holder) ?? [];
    devices.sort((a, b) => (`${a.address} ${a.name}` < `${b.address} ${b.name}` ? -1 : 1));
    const [epoch, own] = [this.state.held?.epoch ?? 0, this.room.device.id];
    return { epoch, room_number: group?.number ?? "", providers: await this.providers(), own, devices };
  }

  private async saved() {
    const { host, records, id } = this.room;
    const { held } = this.state;
    if (this.group || !held) return this.group;
    const ratchets = (await records.get<Ratchet[]>(this.keyOf("ratchets"))) as Ratchet[];
    const known = decoded.get(records)?.get(id);
    this.group =
      known?.event === held.event
        ? known.group
        : Group.restore(host.primitives, (await records.get(this.keyOf("group"))) as string, ratchets);
    this.group.ratchets = ratchets;
    this.remember(held.event, this.group);
    return this.group;
  }

  private remember(event: string, group: Group) {
    const { records, id } = this.room;
    decoded.set(records, (decoded.get(records) ?? new Map()).set(id, { event, group }));
  }

  private async usable() {
    return this.state.held?.epoch === this.state.epoch ? this.saved() : undefined;
  }

  /** A device that has changed its credential can still read as the old one, but not send. */
  private async sendable() {
    const group = await this.usable();
    return (await group?.keyholder(group.ownLeaf))?.device_id === this.room.device.id ? group : undefined;
  }

  private keyOf(part: string) {
    return `keys/${this.room.id}/${part}`;
  }

  private update(change: Partial<State>) {
    this.room.records.set(`keys/${this.room.id}`, Object.assign(this.state, change));
  }
}
