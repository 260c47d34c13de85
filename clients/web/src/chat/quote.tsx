import { CornerUpLeft } from "lucide-preact";
import { api, nullIfMissing } from "../api/client.ts";
import { gistOf, type RoomEvent } from "../api/types.ts";
import { permalink } from "../routes.ts";
import { excerpt } from "../text/plain.ts";
import { type Load, useLoad } from "../ui/hooks.ts";
import { Identity } from "../ui/person.tsx";
import { type Conversation, findMessage } from "./conversation.ts";

/** One message, kept current. It is null if the reader may not see it. */
export function useMessage(room: string, id: string, wanted = true): Load<RoomEvent | null> {
  const load = async () => {
    if (!wanted) return null;
    return api.get("/v1/rooms/{room}/events/{event}", { room, event: id }).catch(nullIfMissing);
  };
  return useLoad(load, [id, wanted], { reloadOn: ({ target }) => target === id });
}

const UNREADABLE = {
  before_device: "This message is from before this device had the room’s keys.",
  invalid: "The sender’s device sent something invalid, so there is nothing to read. Ask them to send it again.",
};

const QUARANTINED = "This message is in quarantine, since the device that sent it may have been in other hands.";

export const whyNoText = ({ deleted, quarantined, unreadable }: RoomEvent) =>
  deleted ? "This message was deleted." : quarantined ? QUARANTINED : unreadable && UNREADABLE[unreadable];

/** The start of the message that another one answers. */
export function Quote({ conversation, id }: { conversation: Conversation; id: string }) {
  const held = findMessage(conversation, id);
  const { data } = useMessage(conversation.timeline.roomId, id, !held);
  const message = held ?? data;
  return (
    <div class="quote">
      <CornerUpLeft role="img" aria-label="In reply to" />
      {message ? (
        <a class="truncate" href={permalink(message)}>
          <Identity sender={message.sender} />{" "}
          <bdi>{message.type === "task.assign" ? "assigned a task" : (whyNoText(message) ?? excerpt(gistOf(message)))}</bdi>
        </a>
      ) : (
        <span>{message === null ? "A message that you cannot see" : "…"}</span>
      )}
    </div>
  );
}
