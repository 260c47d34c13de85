// The three classes of room, in the words that people choose between them by.

import { Server, ShieldCheck, ShieldHalf } from "lucide-preact";
import { classOf } from "../api/sealing.ts";
import type { Room } from "../api/types.ts";
import { Choices } from "./form.tsx";

export const PROTECTIONS = {
  c1: { Icon: Server, label: "Managed", hint: "The server can read it, to search it, scan its files and answer a legal hold." },
  c2: {
    Icon: ShieldHalf,
    label: "Restricted",
    hint: "The server cannot read it. A separate key service can, for file scans and legal holds, and every use is audited.",
  },
  c3: {
    Icon: ShieldCheck,
    label: "Sealed",
    hint: "Only members’ devices can read it. No server can, so none can bring it back if they are all lost.",
  },
};

export const CLASSES = Object.keys(PROTECTIONS) as Room["class"][];

/** As in "Sealed (C3)", for those who deal in classes. */
export const classLabel = (name: string) =>
  name in PROTECTIONS ? `${PROTECTIONS[name as Room["class"]].label} (${name.toUpperCase()})` : name;

export const protectionOf = (room: Room) => PROTECTIONS[classOf(room.room_id)];

export function ProtectionChoice(chosen: { value: Room["class"]; onChange: (value: Room["class"]) => void }) {
  const options = CLASSES.map((value) => ({ label: PROTECTIONS[value].label, value }));
  return (
    <div class="in-a-row">
      <Choices label="Protection (cannot be changed later)" options={options} {...chosen} />
      <p class="hint" aria-live="polite">
        {PROTECTIONS[chosen.value].hint}
      </p>
    </div>
  );
}
