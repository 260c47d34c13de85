// How long messages and files are kept. Every change starts with a dry run.

import { api } from "../api/client.ts";
import type { Room, Schemas } from "../api/types.ts";
import { withApproval } from "../settings/step-up.tsx";
import { plural } from "../text/plain.ts";
import { confirmAction } from "../ui/dialog.tsx";
import { Field, type Fields, Form } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Section } from "../ui/page.tsx";

const DAY_SECONDS = 86_400;

const ageText = (seconds: number) => (seconds % DAY_SECONDS ? plural(seconds, "second") : plural(seconds / DAY_SECONDS, "day"));

type Change = (body: Schemas["RetentionChange"]) => Promise<Schemas["RetentionEffect"]>;

function Limit({ change, reload }: { change: Change; reload: () => void }) {
  const dryRun = async (field: Fields) => {
    const seconds = Number(field("days")) * DAY_SECONDS;
    const { events, rooms } = await change({ seconds, dry_run: true });
    confirmAction({
      title: seconds ? `Erase what is older than ${ageText(seconds)}?` : "Lift the limit?",
      body: seconds
        ? `That takes ${plural(events, "event")} in ${plural(rooms, "room")} at once, and the rest as it ages. It cannot be undone.`
        : "Nothing that was erased comes back.",
      label: seconds ? "Set the limit" : "Lift it",
      action: () => withApproval(() => change({ seconds })).then(reload),
    });
  };
  return (
    <Form submitLabel="See what would go" onSubmit={dryRun}>
      <Field label="Days to keep" hint="Leave it empty for no limit.">
        <input name="days" type="number" min={1} max={36_500} />
      </Field>
    </Form>
  );
}

const standing = (seconds: number) =>
  Number.isFinite(seconds)
    ? `Messages and files are erased after ${ageText(seconds)}.`
    : "Messages and files are kept until someone deletes them.";

export function DomainRetention() {
  const { data, reload } = useLoad(() => api.get("/v1/retention"), []);
  return (
    <Section title="Retention" description={data && `${standing(data.domain_seconds || Infinity)} A room can have a shorter limit.`}>
      <Limit change={(body) => api.put("/v1/retention", { body })} reload={reload} />
    </Section>
  );
}

export function RoomRetention({ room: { room_id: room, role } }: { room: Room }) {
  const { data, reload } = useLoad(() => api.get("/v1/rooms/{room}/retention", { room }), [room]);
  const limit = data && Math.min(data.domain_seconds || Infinity, data.room_seconds || Infinity);
  return (
    <Section title="Retention" description={limit && `${standing(limit)} The shorter of the room’s and the domain’s limits applies.`}>
      {role === "owner" && <Limit change={(body) => api.put("/v1/rooms/{room}/retention", { room, body })} reload={reload} />}
    </Section>
  );
}
