// Enters a group by one of this device's KeyPackages.

import type { Device } from "./device.ts";
import { decode, Group } from "./group.ts";
import type { Primitives } from "./host.ts";
import { blamingSender } from "./keys.ts";

/** Joins the group of a Welcome, if it is for this device. */
export async function acceptWelcome(primitives: Primitives, device: Device, welcome: string) {
  const saved = await device.findPackage(await blamingSender(() => Group.invitedBy(primitives, welcome)));
  if (!saved) return undefined;
  const [initPrivateKey, hpkePrivateKey] = [primitives.fromBase64(saved.initKey), primitives.fromBase64(saved.leafKey)];
  const privatePackage = { initPrivateKey, hpkePrivateKey, signaturePrivateKey: primitives.fromBase64(saved.signKey) };
  const publicPackage = decode(primitives, saved.package, "mls_key_package").keyPackage;
  const group = await blamingSender(() => Group.join(primitives, welcome, { publicPackage, privatePackage }));
  device.spend(saved.ref, saved.reusable);
  return group;
}
