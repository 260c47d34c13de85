// The one-line rows: who joined, what changed, and replies in a thread that is out of sight.

import {
  Archive,
  ArrowRightLeft,
  Bot,
  Info,
  KeyRound,
  LogIn,
  LogOut,
  type LucideIcon,
  MessagesSquare,
  Settings2,
  UserCog,
} from "lucide-preact";
import type { ComponentChildren } from "preact";
import { domainOf, gistOf, type RoomEvent, type Schemas } from "../api/types.ts";
import { permalink } from "../routes.ts";
import { byRestore } from "../state/rooms.ts";
import { excerpt, formatDateTime, formatTime, plural, visibleText } from "../text/plain.ts";
import { Harness, Identity, PersonLabel } from "../ui/person.tsx";
import { useMessage, whyNoText } from "./quote.tsx";
import type { ThreadNews } from "./rows.ts";

/** The events in which a server says, in a sentence, what has become of a room. */
const OWNERSHIP = /^(transfer\.|room\.(heir|recover|succeed)$)/;

/** A host's dealings with partners are in its name, and not in that of a service. */
const byHost = ({ sender, type }: RoomEvent) =>
  sender.kind === "workload" &&
  (["guests", "federation", "restore"].includes(sender.name) || type === "room.quarantine" || OWNERSHIP.test(type));

type NoticeProps = { icon: LucideIcon; event: RoomEvent; lead?: ComponentChildren; children: ComponentChildren };

/** Says what the event's sender did. If that is the room's host, the line starts with its domain, or with `lead`. */
export function Notice({ icon: Icon, event, lead, children }: NoticeProps) {
  return (
    <div class="notice">
      <Icon />
      <p>
        {byHost(event) ? (lead ?? <span class="handle">{domainOf(event.event_id)}</span>) : <Identity sender={event.sender} />}{" "}
        <span class="notice-words">{children}</span> <Harness sender={event.sender} />{" "}
        {event.quarantined && <span class="badge warning">In quarantine</span>}{" "}
        <time dateTime={event.time} title={formatDateTime(event.time)}>
          {formatTime(event.time)}
        </time>
      </p>
    </div>
  );
}

export function RoomNotice({ event, place }: { event: RoomEvent; place: string }) {
  const subject = event.subject_profile ? <PersonLabel person={event.subject_profile} /> : "someone";
  if (OWNERSHIP.test(event.type)) {
    return (
      <Notice icon={ArrowRightLeft} event={event}>
        {byHost(event) ? "reports: " : "decided: "}
        {visibleText(String(event.content?.text ?? ""))}
      </Notice>
    );
  }
  if (event.type === "guest.key") {
    return (
      <Notice icon={KeyRound} event={event} lead={subject}>
        <span title={`Its key is ${event.content?.fingerprint}`}>uses a device that is new to this room</span>
      </Notice>
    );
  }
  const notices: Record<string, () => [LucideIcon, ...ComponentChildren[]]> = {
    "room.create": () => [Info, `${place === "meeting" ? "created" : "started"} the ${place}`],
    "room.update": () => [Settings2, describeChange(event.content ?? {})],
    "room.archive": () => [Archive, place === "meeting" ? "ended the meeting" : `archived the ${place}`],
    "room.unarchive": () => [Archive, `reopened the ${place}`],
    "room.quarantine": () => [KeyRound, describeQuarantine(event.content as Schemas["QuarantineContent"])],
    "member.join": () => [LogIn, "joined"],
    "member.knock": () => [LogIn, "entered the lobby"],
    "member.invite": () => [LogIn, "invited ", subject],
    "member.add": () => [LogIn, "added ", subject],
    "member.leave": () => [LogOut, "left"],
    "member.remove": () => [LogOut, "removed ", subject, byRestore(event) && " after its restore from a backup"],
    "member.ban": () => [LogOut, "banned ", subject],
    "member.unban": () => [UserCog, "lifted the ban on ", subject],
    "agent.notice": () => [Bot, visibleText(String(event.content?.text ?? "")), " ", <MentionLink key="link" notice={event} />],
    "member.role": () => [UserCog, "changed the role of ", subject, ` to ${event.content?.role}`],
  };
  const [icon, ...words] = notices[event.type]?.() ?? [Info, `made a change (${event.type})`];
  return (
    <Notice icon={icon} event={event}>
      {words}
    </Notice>
  );
}

/** The mention that went unanswered may be far up, or in a thread. */
function MentionLink({ notice: { room_id, reply_to = "" } }: { notice: RoomEvent }) {
  const { data } = useMessage(room_id, reply_to, Boolean(reply_to));
  return data ? <a href={permalink(data)}>See the mention</a> : null;
}

function describeQuarantine({ judgment, events }: Schemas["QuarantineContent"]) {
  const some = plural(events.length, "event");
  if (judgment === "released") return `released ${some} from quarantine`;
  return judgment === "rejected" ? `found that ${some} came from a compromised device` : `put ${some} in quarantine, for review`;
}

function describeChange({ name, topic, visibility, history, expires_at, no_expiry }: Schemas["RoomChange"]) {
  // The isolates keep a right-to-left name from reordering the sentence around it.
  const quoted = (text: string) => `“\u2068${excerpt(text)}\u2069”`;
  const changes = [
    name && `changed the name to ${quoted(name)}`,
    topic !== undefined && (topic ? `set the topic to ${quoted(topic)}` : "cleared the topic"),
    visibility && `made the room ${visibility}`,
    history && (history === "shared" ? "let new members read messages from here on" : "hid earlier messages from new members"),
    expires_at && `set it to archive on ${formatDateTime(expires_at)}`,
    no_expiry && "removed the expiry",
  ];
  return changes.filter(Boolean).join(", ") || "changed the settings";
}

export function NewsBadge({ news }: { news?: ThreadNews }) {
  if (!news) return null;
  return (
    <span class={`badge ${news.mentioned ? "warning" : "accent"}`}>
      {news.unread} new{news.mentioned && ", mentions you"}
    </span>
  );
}

export function RepliesNotice({ replies, news }: { replies: RoomEvent[]; news?: ThreadNews }) {
  const latest = replies.at(-1);
  if (!latest) return null;
  return (
    <Notice icon={MessagesSquare} event={latest}>
      <a href={permalink(latest)}>
        replied in a thread: <bdi>{whyNoText(latest) ?? excerpt(gistOf(latest), 80)}</bdi>
      </a>{" "}
      {replies.length > 1 && `and ${plural(replies.length - 1, "earlier reply", "earlier replies")} `}
      <NewsBadge news={news} />
    </Notice>
  );
}
