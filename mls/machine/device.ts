// This device: its credential, and the KeyPackages by which others add it while it is away.
// A new browser loads only this much of the member, so it imports nothing of groups, nor library.ts.

import { encodeKeyPackage, generateKeyPackageWithKey, makeKeyPackageRef } from "ts-mls/keyPackage.js";
import { defaultLifetime } from "ts-mls/lifetime.js";
import { encodeProtocolVersion } from "ts-mls/protocolVersion.js";
import { encodeWireformat } from "ts-mls/wireformat.js";
import { type DeviceCredential, keyholderOf, preimageOf } from "./credential.ts";
import type { OwnPackage } from "./group.ts";
import { type Host, utf8 } from "./host.ts";
import type { Records } from "./records.ts";

const KEY = "device";
/** Most devices never enter a sealed room, so a new one offers few. */
const FIRST_STOCK = 3;
const FULL_STOCK = 20;
/** How long a KeyPackage's keys are kept once it is no longer offered, for a Welcome that has not been read yet. */
const WITHDRAWN_MS = 180 * 86_400_000;

interface State {
  id: string;
  credential: DeviceCredential;
  signKey: string;
  lastResort?: string;
  /** The refs of single-use KeyPackages that the server may still hold. */
  offered: string[];
  withdrawn: Record<string, number>;
  /** How many single-use ones the server is to be brought up to, unless it has been. */
  restockTo?: number;
}

interface SavedPackage {
  package: string;
  initKey: string;
  leafKey: string;
  signKey: string;
  reusable: boolean;
}

const packageKey = (ref: string) => `package/${ref}`;

export class Device {
  private constructor(
    private readonly host: Host,
    private readonly records: Records,
    private state: State,
  ) {}

  static async load(host: Host, records: Records) {
    return new Device(host, records, (await records.get<State>(KEY)) ?? (await newState(host, false)));
  }

  get id() {
    return this.state.id;
  }

  get archive() {
    return this.state.credential.archive === true;
  }

  /** Rooms see that the device is an archive, so to become one is to become another device. */
  async setArchive(archive: boolean) {
    if (archive === this.archive) return;
    this.withdraw([...this.state.offered, this.state.lastResort]);
    this.state = { ...(await newState(this.host, archive)), withdrawn: this.state.withdrawn };
  }

  /** Has the next `publish` ask the server what it holds. */
  doubtStock() {
    this.state.restockTo = FULL_STOCK;
    this.records.set(KEY, this.state);
  }

  async publish() {
    const { state, records, host } = this;
    if (state.restockTo === undefined) return;
    const stock =
      state.offered.length > 0 && (await host.server.request<{ device_id?: string; single_use: string[] }>("GET", "/v1/me/device"));
    const listed = stock && stock.device_id === state.id ? stock.single_use : [];
    // Once the server or this device has gone back to a backup, the server has some that this device cannot open.
    const saved = await records.getAll(listed.map(packageKey));
    const [held, withdraw] = [listed.filter((_, i) => saved[i]), listed.filter((_, i) => !saved[i])];
    this.withdraw(state.offered.filter((ref) => !held.includes(ref)));
    const singleUse = [];
    while (held.length + singleUse.length < state.restockTo) singleUse.push(await this.offer(false));
    state.offered = [...held, ...singleUse.map(({ ref }) => ref)];
    state.lastResort ??= (await this.offer(true)).ref;
    const lastResort = { ref: state.lastResort, package: (await records.get<SavedPackage>(packageKey(state.lastResort)))?.package };
    records.set(KEY, state);
    await records.flush(); // Nothing is offered before its keys are safe.
    const publication = { credential: state.credential, last_resort: lastResort, single_use: singleUse, withdraw };
    await host.server.request("POST", "/v1/me/device", publication);
    state.restockTo = undefined;
    records.set(KEY, state);
  }

  /** A KeyPackage that is not offered to anyone, to found a group with. */
  newPackage(): Promise<OwnPackage> {
    const { suite, fromBase64 } = this.host.primitives;
    const { credential, signKey } = this.state;
    return generateKeyPackageWithKey(
      { credentialType: "basic", identity: utf8(JSON.stringify(credential)) },
      { versions: ["mls10"], ciphersuites: [suite.name], extensions: [], proposals: [], credentials: ["basic"] },
      defaultLifetime,
      [],
      { signKey: fromBase64(signKey), publicKey: fromBase64(credential.signature_key) },
      suite,
    );
  }

  /** The first of these KeyPackages that is this device's. */
  async findPackage(refs: string[]) {
    const found = await this.records.getAll<SavedPackage>(refs.map(packageKey));
    return refs.map((ref, at) => found[at] && { ...found[at], ref }).find(Boolean);
  }

  /** Notes that a KeyPackage has let this device into a group. */
  spend(ref: string, reusable: boolean) {
    const { state } = this;
    if (!reusable) {
      this.records.delete(packageKey(ref));
      state.offered = state.offered.filter((other) => other !== ref);
    } else if (ref === state.lastResort) {
      this.withdraw([ref]);
      state.lastResort = undefined;
    }
    if (!state.lastResort || state.offered.length < FULL_STOCK / 2) state.restockTo = FULL_STOCK;
    this.records.set(KEY, state);
  }

  private withdraw(refs: (string | undefined)[]) {
    const [{ withdrawn }, now] = [this.state, this.host.now()];
    for (const ref of refs) if (ref) withdrawn[ref] = now;
    for (const [ref, since] of Object.entries(withdrawn)) {
      if (now - since < WITHDRAWN_MS) continue;
      this.records.delete(packageKey(ref));
      delete withdrawn[ref];
    }
  }

  private async offer(reusable: boolean) {
    const { suite, toBase64 } = this.host.primitives;
    const { publicPackage, privatePackage } = await this.newPackage();
    const ref = toBase64(await makeKeyPackageRef(publicPackage, suite.hash));
    const message = [...encodeProtocolVersion("mls10"), ...encodeWireformat("mls_key_package"), ...encodeKeyPackage(publicPackage)];
    const saved: SavedPackage = {
      package: toBase64(Uint8Array.from(message)),
      initKey: toBase64(privatePackage.initPrivateKey),
      leafKey: toBase64(privatePackage.hpkePrivateKey),
      signKey: this.state.signKey,
      reusable,
    };
    this.records.set(packageKey(ref), saved);
    return { ref, package: saved.package };
  }
}

async function newState({ self, primitives, server }: Host, archive: boolean): Promise<State> {
  const harness = await server.request<{ name: string; kind: string }>("GET", "/v1/me/device");
  const { publicKey, signKey } = await primitives.suite.signature.keygen();
  const claims = {
    address: self.address,
    name: harness.name,
    kind: harness.kind,
    provider: self.provider || undefined,
    archive: archive || undefined,
    signature_key: primitives.toBase64(publicKey),
    harness_key: self.harnessKey,
  };
  const credential = { ...claims, signature: primitives.toBase64(await primitives.signAsHarness(preimageOf(claims))) };
  const { device_id: id } = await keyholderOf(primitives, credential);
  return { id, credential, signKey: primitives.toBase64(signKey), offered: [], withdrawn: {}, restockTo: FIRST_STOCK };
}
