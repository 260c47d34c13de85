// People and agents by address, as this person sees them.
import { addressOf, domainOf, ownerOf } from "../api/types.ts";
import { self } from "./session.ts";

export const myAddress = () => addressOf(self.value.person);

export const myDomain = () => domainOf(self.value.person.person_id);

/** Whether an address is one's own, or one's agent's. */
export const isMine = (address: string) => ownerOf(address) === myAddress();

export const handleOf = (address: string) => `@${address.endsWith(`@${myDomain()}`) ? address.split("@")[0] : address}`;
