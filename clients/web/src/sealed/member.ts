// This tab's member of encrypted rooms.

import { Member } from "../../../../mls/machine/member.ts";
import { withHost } from "./host.ts";

let member: Member | undefined;

export const run = <T>(work: (member: Member) => Promise<T>) =>
  withHost((host) => {
    member ??= new Member(host);
    return work(member);
  });
