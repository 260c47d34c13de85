// The forms with which the chair adds an event to the meeting.

import type { ComponentChildren } from "preact";
import { api, newKey, reasonOf, submit } from "../api/client.ts";
import { isEncrypted } from "../api/sealing.ts";
import { isAgent, type Room, type Submission } from "../api/types.ts";
import { confirmAction, Dialog, openDialog } from "../ui/dialog.tsx";
import { Field, type Fields, Form } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { linesOf } from "./lines.ts";
import type { InMeeting } from "./state.ts";

type Question = {
  title: string;
  label: string;
  wide?: boolean;
  fields: ComponentChildren;
  event: (field: Fields) => Omit<Submission, "key"> | Omit<Submission, "key">[];
};

export function askFor(room: Room, { title, label, wide, fields, event }: Question) {
  const key = newKey();
  const send = async (field: Fields) => {
    for (const submission of [event(field)].flat()) await submit(room.room_id, { key, ...submission });
  };
  openDialog((close) => (
    <Dialog title={title} wide={wide} onClose={close}>
      <Form submitLabel={label} onCancel={close} onSubmit={(field) => send(field).then(close)}>
        {fields}
      </Form>
    </Dialog>
  ));
}

const bodyField = (label: string, hint?: string) => (
  <Field label={label} hint={hint}>
    <textarea name="body" required rows={3} dir="auto" />
  </Field>
);

export const openRound = (room: Room) =>
  askFor(room, {
    title: "Start a brainstorm",
    label: "Start",
    fields: bodyField("Prompt", "Nobody sees anyone else’s ideas until you close the round. Nor do you."),
    event: (field) => ({ type: "round.open", content: { body: field("body") } }),
  });

export const openVote = (room: Room) =>
  askFor(room, {
    title: "Call a vote",
    label: "Open the vote",
    fields: (
      <>
        <Field label="Question">
          <input name="question" required autocomplete="off" dir="auto" />
        </Field>
        <Field
          label="Options"
          hint={`One on each line. Everyone sees who voted for what.${isEncrypted(room.room_id) ? " The server sees who chose which line, but not its words." : ""}`}
        >
          <textarea name="options" required rows={4} dir="auto" defaultValue={"Yes\nNo\nAbstain"} />
        </Field>
      </>
    ),
    event: (field) => ({ type: "vote.open", content: { question: field("question"), options: linesOf(field("options")) } }),
  });

export const openDecision = (room: Room) =>
  askFor(room, {
    title: "Record a decision",
    label: "Record",
    fields: bodyField("Decision", "It goes into the minutes, under the current item."),
    event: (field) => ({ type: "meeting.decision", content: { body: field("body") } }),
  });

export const openActionItem = (room: Room) =>
  askFor(room, {
    title: "Add an action item",
    label: "Add",
    fields: (
      <>
        {bodyField("What is to be done")}
        <div class="field-pair">
          <AttendeeField room={room} label="Who (optional)" optional />
          <Field label="Due (optional)">
            <input name="due" type="date" max="9999-12-31" />
          </Field>
        </div>
      </>
    ),
    event: (field) => ({
      type: "meeting.action_item",
      subject: field("person") || undefined,
      content: { body: field("body"), due: field("due") || undefined },
    }),
  });

export const openPassChair = ({ room, meeting }: InMeeting) =>
  askFor(room, {
    title: "Pass the chair on",
    label: "Pass the chair",
    fields: (
      <AttendeeField
        room={room}
        label="New chair"
        peopleOnly
        except={meeting.chair.person_id}
        hint="They become a moderator of the meeting."
      />
    ),
    event: (field) => ({ type: "meeting.chair", subject: field("person") }),
  });

export const openGrant = ({ room, meeting }: InMeeting) =>
  askFor(room, {
    title: "Give the floor",
    label: "Give the floor",
    fields: <AttendeeField room={room} label="Next speaker" except={meeting.floor.holder?.person_id} />,
    event: (field) => ({ type: "floor.grant", subject: field("person") }),
  });

export const confirmEnd = (room: Room) =>
  confirmAction({
    title: "End the meeting?",
    body: "Open rounds and votes close, and nobody can write any more. Everyone in it can still read it and its minutes.",
    label: "End the meeting",
    action: () => submit(room.room_id, { type: "room.archive" }),
  });

export const confirmStrike = (room: Room, target: string, what: string) =>
  confirmAction({
    title: `Delete this ${what}?`,
    body: "It leaves the meeting and the minutes, for everyone. This cannot be undone.",
    label: "Delete",
    action: () => submit(room.room_id, { type: "message.delete", target }),
  });

type AttendeeProps = { room: Room; label: string; hint?: string; except?: string; optional?: boolean; peopleOnly?: boolean };

function AttendeeField({ room, label, hint, except, optional, peopleOnly }: AttendeeProps) {
  const { data, error } = useLoad(() => api.get("/v1/rooms/{room}/members", { room: room.room_id, limit: 1000 }), []);
  const present = data?.members.filter(
    (member) => member.membership === "joined" && member.person_id !== except && !(peopleOnly && isAgent(member)),
  );
  return (
    <Field label={label} hint={error ? reasonOf(error) : present?.length === 0 ? "Nobody else is in the meeting yet." : hint}>
      <select name="person" required={!optional}>
        <option value="">{optional ? "Nobody yet" : "Choose someone"}</option>
        {present?.map((member) => (
          <option key={member.person_id} value={member.person_id}>
            @{member.handle} · {isAgent(member) ? "Agent" : member.name}
          </option>
        ))}
      </select>
    </Field>
  );
}
