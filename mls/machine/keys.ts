// The one part of an encrypted room that depends on its class: where its keys come from.

import type { Device } from "./device.ts";
import type { Content, Host, RoomEvent, Unreadable } from "./host.ts";
import type { Records } from "./records.ts";
import type { Roster } from "./roster.ts";

/** Content that this device will never read. Any other error may pass, and holds the room where it is. */
export class Undecryptable extends Error {
  constructor(
    readonly reason: Unreadable,
    message: string,
  ) {
    super(message);
  }
}

/** Runs work that does no I/O on what someone else sent, so that any failure is theirs. */
export async function blamingSender<T>(work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof Undecryptable ? error : new Undecryptable("invalid", String(error));
  }
}

export interface RoomContext {
  id: string;
  host: Host;
  records: Records;
  device: Device;
  roster: Roster;
  /** Takes in all that the server has of the room. */
  catchUp(): Promise<void>;
}

export interface RoomKeys {
  /** The event that began the epoch which this device holds, if events begin them. */
  readonly commit?: string;
  /**
   * Takes the next event that is not a spoken one, and returns the content to show in place of its own, if any.
   * After a server's restore the log is followed again, and `again` is set for what was taken before.
   */
  follow(event: RoomEvent, again: boolean): Promise<Content | undefined>;
  /** Does what is best not left until the next send. */
  maintain(): Promise<void>;
  /** Returns the epoch to send in. `stale` is one that the server has just refused. */
  prepare(stale?: number): Promise<number>;
  /** Encrypts in the epoch that was last prepared. What it changes is flushed before the result is sent. */
  encrypt(binding: Uint8Array, plaintext: Uint8Array): Promise<Uint8Array>;
  /** Decrypts in the present epoch, or else in one that was reserved. */
  decrypt(epoch: number, sender: string, binding: Uint8Array, ciphertext: Uint8Array, reserved?: number): Promise<Uint8Array>;
  /** Keeps the present epoch's keys for an event whose ciphertext comes later, and returns that epoch. */
  reserve(): Promise<number>;
  /** Erases all that was reserved. */
  release(): void;
}
