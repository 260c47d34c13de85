// A restricted room's keys: fetched from the enclave when they are first needed, and then kept.

import { hexOf } from "./credential.ts";
import { type RoomEvent, refusal, roomPath, utf8 } from "./host.ts";
import { blamingSender, type RoomContext, type RoomKeys, Undecryptable } from "./keys.ts";

const ID_BYTES = 16;
const NONCE_BYTES = 12;
const KEM_BYTES = 32;

interface Key {
  key_id: string;
  epoch: number;
  first_seq: number;
  secret: string;
}

interface State {
  /** The key that the room took when this device last knew. The server says if it no longer does. */
  current?: Key;
  /** The last seq that changed the roster. No key from before it is current. */
  changedAt: number;
}

const bytesOf = (hex: string) => Uint8Array.from(hex.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));

export class RestrictedKeys implements RoomKeys {
  /** Those that are held, and those that the server has none of for this device. */
  private readonly known = new Map<string, Key | undefined>();

  private constructor(
    private readonly room: RoomContext,
    private readonly state: State,
  ) {}

  static async load(room: RoomContext) {
    return new RestrictedKeys(room, (await room.records.get<State>(`keys/${room.id}`)) ?? { changedAt: 0 });
  }

  async follow({ type, seq }: RoomEvent) {
    if (!type.startsWith("member.")) return undefined;
    const { current } = this.state;
    this.update({ changedAt: seq, current: current && current.first_seq > seq ? current : undefined });
    return undefined;
  }

  async maintain() {}

  async prepare(stale?: number) {
    if (this.state.current && this.state.current.epoch !== stale) return this.state.current.epoch;
    const [current] = await this.fetch();
    if (!current) throw refusal("unavailable", "the enclave gave no key to send under");
    this.update({ current });
    return current.epoch;
  }

  async encrypt(binding: Uint8Array, plaintext: Uint8Array) {
    const { suite, fromBase64 } = this.room.host.primitives;
    const { key_id, secret } = this.state.current as Key;
    const nonce = suite.rng.randomBytes(NONCE_BYTES);
    const sealed = await suite.hpke.encryptAead(fromBase64(secret), nonce, binding, plaintext);
    const ciphertext = new Uint8Array(ID_BYTES + NONCE_BYTES + sealed.length);
    ciphertext.set(bytesOf(key_id));
    ciphertext.set(nonce, ID_BYTES);
    ciphertext.set(sealed, ID_BYTES + NONCE_BYTES);
    return ciphertext;
  }

  async decrypt(_epoch: number, _sender: string, binding: Uint8Array, ciphertext: Uint8Array) {
    const { suite, fromBase64 } = this.room.host.primitives;
    if (ciphertext.length < ID_BYTES + NONCE_BYTES) throw new Undecryptable("invalid", "the ciphertext is cut short");
    const key = await this.find(hexOf(ciphertext));
    if (!key) throw new Undecryptable("before_device", "the enclave has no such key for this device");
    if (key.first_seq > this.state.changedAt && key.epoch > (this.state.current?.epoch ?? 0)) this.update({ current: key });
    const [nonce, sealed] = [ciphertext.slice(ID_BYTES, ID_BYTES + NONCE_BYTES), ciphertext.slice(ID_BYTES + NONCE_BYTES)];
    return blamingSender(() => suite.hpke.decryptAead(fromBase64(key.secret), nonce, binding, sealed));
  }

  /** No key is ever spent, so none needs keeping. */
  async reserve() {
    return 0;
  }

  release() {}

  private async find(id: string) {
    if (!this.known.has(id)) {
      const kept = await this.room.records.get<Key>(this.recordOf(id));
      this.known.set(id, kept ?? (await this.fetch(id)).find(({ key_id }) => key_id === id));
    }
    return this.known.get(id);
  }

  /** The wrapping key is made for one request, so the answer is worth nothing to anyone who replays that. */
  private async fetch(from?: string) {
    const { host, records, id } = this.room;
    const { suite, toBase64, fromBase64, signAsHarness } = host.primitives;
    const { privateKey, publicKey } = await suite.hpke.generateKeyPair();
    const wrapping_key = toBase64(await suite.hpke.exportPublicKey(publicKey));
    const signature = toBase64(await signAsHarness(utf8(`parley/key-request/v1\n${id}\n${host.self.address}\n${wrapping_key}\n`)));
    const request = { from, wrapping_key, harness_key: host.self.harnessKey, signature };
    const answer = await host.server.request<{ keys: (Key & { wrapped: string })[] }>("PUT", roomPath(id, "keys"), request);
    const keys: Key[] = [];
    for (const { key_id, epoch, first_seq, wrapped } of answer.keys) {
      const [bytes, info] = [fromBase64(wrapped), utf8(`parley/room-key/v1\n${id}\n${key_id}\n`)];
      const secret = await suite.hpke.open(privateKey, bytes.slice(0, KEM_BYTES), bytes.slice(KEM_BYTES), info);
      const key = { key_id, epoch, first_seq, secret: toBase64(secret) };
      records.set(this.recordOf(key_id), key);
      this.known.set(key_id, key);
      keys.push(key);
    }
    return keys;
  }

  private recordOf(keyId: string) {
    return `keys/${this.room.id}/${keyId}`;
  }

  private update(change: Partial<State>) {
    this.room.records.set(`keys/${this.room.id}`, Object.assign(this.state, change));
  }
}
