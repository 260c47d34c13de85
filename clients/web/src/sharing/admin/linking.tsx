// The dialogs that make and keep up a link: the two peer files, and this domain's key.

import { Copy, Download } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../../api/client.ts";
import type { Schemas } from "../../api/types.ts";
import { withApproval } from "../../settings/step-up.tsx";
import { navigate } from "../../state/router.ts";
import { formatDate } from "../../text/plain.ts";
import { Button } from "../../ui/button.tsx";
import { Dialog, openDialog } from "../../ui/dialog.tsx";
import { saveFile } from "../../ui/download.ts";
import { Check, Choices, Field, type Fields, Form } from "../../ui/form.tsx";
import { useAction, useLoad } from "../../ui/hooks.ts";
import { CLASSES, classLabel } from "../../ui/protection.tsx";
import { Alert, Loaded } from "../../ui/states.tsx";
import { copyText, toast } from "../../ui/toast.tsx";

/** spec.MaxPeerFileBytes */
const MAX_FILE_BYTES = 256 << 10;

export const peerPath = (domain: string) => `/admin/partners?${new URLSearchParams({ domain })}`;

export const openExport = () => openDialog((close) => <Export onClose={close} />);
/** With a peer, it starts from that link's terms. */
export const openAddPeer = (peer?: Schemas["Peer"]) => openDialog((close) => <AddPeer peer={peer} onClose={close} />);
export const openRotation = () => openDialog((close) => <Rotation onClose={close} />);

function Export({ onClose }: { onClose: () => void }) {
  const exported = useLoad(() => api.post("/v1/admin/federation/file", { body: {} }), []);
  return (
    <Dialog title="Your peer file" onClose={onClose}>
      <Loaded of={exported}>
        {({ file, fingerprint, domain, endpoint, expires_at }) => (
          <div class="form">
            <p class="muted">
              It holds no secret. It tells a partner to reach {domain} at {endpoint}, and is good until {formatDate(expires_at)}.
            </p>
            <div class="cluster">
              <Button
                variant="primary"
                icon={Download}
                onClick={() => saveFile(`${domain}.peer`, new Blob([file], { type: "text/plain" }))}
              >
                Download
              </Button>
              <Button icon={Copy} onClick={() => copyText(file)}>
                Copy
              </Button>
            </div>
            <div class="card fingerprint">
              <span class="hint">Read this out to their administrator. Do not send it with the file.</span>
              <code>{fingerprint}</code>
            </div>
          </div>
        )}
      </Loaded>
    </Dialog>
  );
}

/** Windows saves "Unicode" as UTF-16. A peer file is ASCII, so without its zero bytes it reads the same. */
async function readPeerFile(file: File) {
  if (file.size > MAX_FILE_BYTES) throw new Error(`this is not a peer file: it is larger than ${MAX_FILE_BYTES.toLocaleString()} bytes`);
  return (await file.text()).replaceAll("\0", "");
}

function AddPeer({ peer, onClose }: { peer?: Schemas["Peer"]; onClose: () => void }) {
  const [file, setFile] = useState("");
  const [scope, setScope] = useState<"usual" | "chosen">("usual");
  const pick = useAction(async (picked?: File) => picked && setFile(await readPeerFile(picked)));
  const add = async (field: Fields) => {
    const classes = scope === "chosen" ? CLASSES.filter(field) : undefined;
    if (classes?.length === 0) throw new Error("choose at least one class of room");
    // Only a link's own page can lift its re-proof: a file added elsewhere may be a renewal.
    const reproof = Boolean(field("reproof")) || (peer ? false : undefined);
    const body = { file, fingerprint: field("fingerprint"), classes, reproof };
    const { domain } = await withApproval(() => api.post("/v1/admin/peers", { body }));
    onClose();
    navigate(peerPath(domain));
  };
  return (
    <Dialog title={peer ? `Renew the link with ${peer.domain}` : "Add a partner"} onClose={onClose}>
      <Form submitLabel={peer ? "Renew" : "Add"} onSubmit={add} onCancel={onClose}>
        <Field label="Their peer file">
          <input type="file" class="peer-picker" onChange={(event) => pick.run(event.currentTarget.files?.[0])} />
        </Field>
        <Alert>{pick.error}</Alert>
        <Field label="Or paste it">
          <textarea
            class="peer-file"
            required
            rows={3}
            spellcheck={false}
            value={file}
            onInput={(event) => setFile(event.currentTarget.value)}
          />
        </Field>
        <Field
          label="Their fingerprint"
          hint="As their administrator gives it by phone or in person, and not from the message that brought the file."
        >
          <input name="fingerprint" required autocomplete="off" autocapitalize="off" spellcheck={false} maxLength={200} />
        </Field>
        <Choices
          label="Rooms that may be shared"
          value={scope}
          onChange={setScope}
          options={[
            { value: "usual", label: peer ? "As before" : "Every class that both sides offer" },
            { value: "chosen", label: "Only some classes" },
          ]}
        />
        {scope === "chosen" && (
          <fieldset class="cluster peer-classes" aria-label="Classes">
            {CLASSES.map((name) => (
              <Check key={name} name={name} checked={peer?.classes.includes(name)}>
                {classLabel(name)}
              </Check>
            ))}
          </fieldset>
        )}
        <Check name="reproof" checked={peer?.reproof}>
          Their people must also prove a passkey to us
          <span class="hint">Otherwise their own server’s word is enough.</span>
        </Check>
      </Form>
    </Dialog>
  );
}

function Rotation({ onClose }: { onClose: () => void }) {
  const [overlap, setOverlap] = useState("3600");
  const rotate = async () => {
    const body = { overlap_seconds: Number(overlap) };
    const { fingerprint } = await withApproval(() => api.post("/v1/admin/federation/key", { body }));
    toast(`Your fingerprint is now ${fingerprint}`);
    onClose();
  };
  return (
    <Dialog title="Rotate the federation key" onClose={onClose}>
      <Form submitLabel="Rotate" onSubmit={rotate} onCancel={onClose}>
        <p class="muted">Your fingerprint changes. Each partner is given the new key, endorsed by the old, and links keep working.</p>
        <Choices
          label="Partners still take the old key for"
          value={overlap}
          onChange={setOverlap}
          options={[
            { value: "3600", label: "An hour" },
            { value: "0", label: "No time at all", hint: "If it may be stolen. Then compare the new fingerprint with each partner." },
          ]}
        />
      </Form>
    </Dialog>
  );
}
