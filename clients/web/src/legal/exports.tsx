import { Download, FileArchive } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { api } from "../api/client.ts";
import type { Schemas } from "../api/types.ts";
import { Item } from "../settings/layout.tsx";
import { withApproval } from "../settings/step-up.tsx";
import { myId } from "../state/session.ts";
import { formatDate, formatDateTime, plural } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { confirmAction } from "../ui/dialog.tsx";
import { Check, Choices, Field, type Fields, Form } from "../ui/form.tsx";
import { useAction } from "../ui/hooks.ts";
import { Section } from "../ui/page.tsx";
import { Name } from "../ui/person.tsx";
import { classLabel } from "../ui/protection.tsx";
import { Alert } from "../ui/states.tsx";
import { attempt, copyText } from "../ui/toast.tsx";
import type { MatterProps } from "./matter.tsx";
import { localZone, PeriodFields, periodOf, periodText } from "./period.tsx";

type Export = Schemas["Export"];

const FORMATS: { value: Export["format"]; label: string; hint: string }[] = [
  { value: "rsmf", label: "RSMF", hint: "For Relativity, and other review tools that show conversations." },
  { value: "eml", label: "EML", hint: "An e-mail for each day of each room, with its files attached." },
  { value: "dat", label: "DAT load file", hint: "A Concordance load file, with natives and extracted text." },
  { value: "jsonl", label: "JSON Lines", hint: "An event a line, with a CSV index." },
];
const ZONES = [...new Set(["UTC", localZone, ...Intl.supportedValuesOf("timeZone")])];

export function Exports({ matter, reload }: MatterProps) {
  const command = `parley verify FILE.zip --fingerprint ${matter.fingerprint}`;
  return (
    <>
      {matter.exports.length > 0 && (
        <Section title="Exports">
          <ul class="rows">
            {matter.exports.toReversed().map((made) => (
              <ExportRow key={made.export_id} made={made} reload={reload} />
            ))}
          </ul>
          <p class="hint">Anyone can check an export offline. Give them the fingerprint separately from the zip.</p>
          <div class="cluster">
            <code class="grow verify-command">{command}</code>
            <Button small onClick={() => copyText(command)}>
              Copy
            </Button>
          </div>
        </Section>
      )}
      <NewExport matter={matter} reload={reload} />
    </>
  );
}

function NewExport({ matter, reload }: MatterProps) {
  const [format, setFormat] = useState<Export["format"]>("rsmf");
  const [preview, setPreview] = useState<Schemas["ExportPreview"]>();
  const fields = useRef<HTMLFieldSetElement>(null);
  const selectionOf = (field: Fields) => ({ matter: matter.matter_id, increment: !!field("increment"), ...periodOf(field, field("zone")) });
  const count = useAction(async () => {
    const data = new FormData(fields.current?.form ?? undefined);
    setPreview(await api.post("/v1/legal/previews", { body: selectionOf((name) => String(data.get(name) ?? "")) }));
  });
  const start = async (field: Fields) => {
    const body = { ...selectionOf(field), format, time_zone: field("zone"), keep_sealed: !!field("sealed") };
    await withApproval(() => api.post("/v1/legal/exports", { body }));
    reload();
    fields.current?.closest(".scroller")?.scrollTo(0, 0);
  };
  return (
    <Section title="New export" description="It has all that this matter’s active holds cover, and a reader that works offline.">
      <Form submitLabel="Export" onSubmit={start}>
        <Choices label="Format" value={format} options={FORMATS} onChange={setFormat} />
        <fieldset ref={fields} class="stack" aria-label="What to export" onInput={() => setPreview(undefined)}>
          <Field label="Time zone">
            <select name="zone">
              {ZONES.map((zone) => (
                <option key={zone}>{zone}</option>
              ))}
            </select>
          </Field>
          <PeriodFields />
          <Check name="increment">Only what is new since the downloaded exports</Check>
          <Check name="sealed">Leave sealed rooms encrypted, without waiting for their archive members</Check>
        </fieldset>
        <Alert>{count.error}</Alert>
        {preview ? (
          <Preview of={preview} />
        ) : (
          <div>
            <Button busy={count.busy} onClick={() => count.run()}>
              Preview the counts
            </Button>
          </div>
        )}
      </Form>
    </Section>
  );
}

const COUNTS = { events: "Events", messages: "Messages", files: "Files", erased: "Erased" } as const;

function Preview({ of }: { of: Schemas["ExportPreview"] }) {
  const cells = (tally: Record<keyof typeof COUNTS, number>) =>
    Object.keys(COUNTS).map((name) => <td key={name}>{tally[name as keyof typeof COUNTS].toLocaleString()}</td>);
  return (
    <table class="preview" aria-label="Preview">
      <thead>
        <tr>
          {["Room", ...Object.values(COUNTS)].map((heading) => (
            <th key={heading} scope="col">
              {heading}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {of.rooms.map((room) => (
          <tr key={room.room_id}>
            <th scope="row">
              <Name>{room.name}</Name> {room.state === "deleted" && <span class="badge">Deleted</span>}{" "}
              {room.class !== "c1" && <span class="badge">{classLabel(room.class)}</span>}
            </th>
            {cells(room)}
          </tr>
        ))}
      </tbody>
      <tfoot>
        <tr>
          <th scope="row">In all</th>
          {cells(of)}
        </tr>
      </tfoot>
    </table>
  );
}

function standing(made: Export) {
  const left = made.omissions ? `, ${made.omissions.toLocaleString()} listed in its report as not exported` : "";
  return {
    running: made.problem ? `Waiting: ${made.problem}` : `Writing ${made.written.toLocaleString()} of ${plural(made.events, "event")}`,
    ready: `${plural(made.events, "event")}${left}. Kept until ${formatDate(made.expires_at)}.`,
    failed: `Failed: ${made.problem}`,
    removed: "Removed from the server.",
  }[made.state];
}

function ExportRow({ made, reload }: { made: Export; reload: () => void }) {
  const id = made.export_id;
  const download = async () => {
    const { url } = await api.post("/v1/legal/exports/{id}/link", { id });
    Object.assign(document.createElement("a"), { href: new URL(url).pathname, download: "" }).click();
  };
  const remove = () =>
    confirmAction({
      title: "Remove this export?",
      body: "The server’s copy is erased. The holds, and anything downloaded, stay.",
      label: "Remove",
      action: () => api.delete("/v1/legal/exports/{id}", { id }).then(reload),
    });
  const actions = (
    <div class="cluster">
      {made.state === "ready" && made.requested_by.person_id === myId() && (
        <Button small variant="primary" icon={Download} onClick={() => attempt(download())}>
          Download
        </Button>
      )}
      {(made.state === "ready" || made.state === "running") && (
        <Button small onClick={remove}>
          Remove…
        </Button>
      )}
    </div>
  );
  const title = `${made.format.toUpperCase()}${made.increment ? " increment" : ""}, ${formatDateTime(made.requested_at)}`;
  return (
    <Item icon={FileArchive} title={title} actions={actions}>
      <div>
        By @{made.requested_by.handle} · {made.time_zone} · {periodText(made)}
      </div>
      <div role="status">{standing(made)}</div>
      {made.state === "running" && (
        <progress aria-label="Progress" max={made.events || undefined} value={made.events ? made.written : undefined} />
      )}
    </Item>
  );
}
