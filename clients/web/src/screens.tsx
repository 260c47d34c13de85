// The screens that load on first use, and what each is given. Chat knows them only through this file.

import type { Signal } from "@preact/signals";
import type { ComponentChildren, ComponentType } from "preact";
import { lazy, Suspense } from "preact/compat";
import { useErrorBoundary } from "preact/hooks";
import type { Room, RoomEvent, Schemas } from "./api/types.ts";
import type { Staged } from "./files/staged.ts";
import type { Draft } from "./tasks/assign.tsx";
import { openDialog } from "./ui/dialog.tsx";
import { Failed, Loading } from "./ui/states.tsx";

function screen<Props extends object>(load: () => Promise<ComponentType<Props>>, fallback: ComponentChildren = <Loading />) {
  const Lazy = lazy(async () => ({ default: await load() })) as ComponentType<Props>;
  return (props: Props) => {
    const [error] = useErrorBoundary();
    if (error) return <Failed error={error} retry={() => location.reload()} />;
    return (
      <Suspense fallback={fallback}>
        <Lazy {...props} />
      </Suspense>
    );
  };
}

const settings = () => import("./settings/index.tsx");
const admin = () => import("./admin/index.tsx");
const sealed = () => import("./sealed/index.ts");
const files = () => import("./files/index.tsx");
const sharing = () => import("./sharing/index.tsx");
const legal = () => import("./legal/index.tsx");
const a2a = () => import("./a2a/index.tsx");
const tasks = () => import("./tasks/index.tsx");
const meetings = () => import("./meetings/index.tsx");

/** /settings/PATH */
export const Settings = screen<{ path: string[] }>(async () => (await settings()).Settings);
/** /rooms/ID/settings/PATH */
export const RoomSettings = screen<{ room: Room; path: string[] }>(async () => (await settings()).RoomSettings);
/** /admin/PATH */
export const Admin = screen<{ path: string[] }>(async () => (await admin()).Admin);
/** /legal/PATH */
export const Legal = screen<{ path: string[] }>(async () => (await legal()).Legal);
/** /leases/PATH */
export const Leases = screen<{ path: string[] }>(async () => (await import("./leases/index.tsx")).Leases);

/** A panel beside an encrypted room's messages. */
export const EncryptionPanel = screen<{ room: Room; onClose: () => void }>(async () => (await sealed()).EncryptionPanel);
/** A tab of the settings. */
export const OwnDevices = screen<object>(async () => (await sealed()).OwnDevices);
/** A tab of the settings. */
export const Connections = screen<object>(async () => (await import("./settings/connections/index.tsx")).Connections);
/** A tab of the settings. */
export const Relationships = screen<object>(async () => (await import("./relationships/index.tsx")).Relationships);
/** A tab of the settings. */
export const Elevations = screen<object>(async () => (await import("./elevations/index.tsx")).Elevations);

/** The banners above a shared room's composer. */
export const SharedNotice = screen<{ room: Room }>(async () => (await sharing()).SharedNotice, null);
/** A line above every screen. */
export const LostNotice = screen<object>(async () => (await import("./sharing/lost.tsx")).LostNotice, null);
/** A part of the members' panel, at a room's host. */
export const Guests = screen<{ room: Room; filter: string }>(async () => (await sharing()).Guests, null);

/** /meet/ROOM#TOKEN */
export const MeetingLink = screen<{ roomId: string; token: string }>(async () => (await meetings()).MeetingLink);
/** A dialog. */
export const NewMeeting = screen<{ onClose: () => void }>(async () => (await meetings()).NewMeeting, null);
/** A panel beside a meeting's messages. */
export const MeetingPanel = screen<{ room: Room; onClose: () => void }>(async () => (await meetings()).MeetingPanel);
/** A line above a meeting's composer. */
export const MeetingNotice = screen<{ room: Room }>(async () => (await meetings()).MeetingNotice, null);
/** One row of the timeline, for the types that `isMeetingRow` accepts. */
export const MeetingEvent = screen<{ room: Room; event: RoomEvent }>(async () => (await meetings()).MeetingEvent, null);

/** A line under a mention of an agent. */
export const AgentOffline = screen<{ agent: string }>(async () => (await import("./chat/agent-offline.tsx")).AgentOffline, null);

/** The files under a message. */
export const Attachments = screen<{ message: RoomEvent }>(async () => (await files()).Attachments, null);
/** The files that wait in a composer. */
export const StagedFiles = screen<{ room: string; staged: Signal<Staged[]> }>(async () => (await files()).StagedFiles, null);
/** A panel beside a room's messages. */
export const FilesPanel = screen<{ room: Room; onClose: () => void }>(async () => (await files()).FilesPanel);

/** A dialog. */
export const AskOutside = screen<{ room: Room; onClose: () => void }>(async () => (await a2a()).AskOutside, null);
/** A line under a question to an outside agent. */
export const QuestionStatus = screen<{ room: Room; message: RoomEvent }>(async () => (await a2a()).QuestionStatus, null);
/** A tab of the administration. */
export const A2AAdmin = screen<object>(async () => (await import("./a2a/admin.tsx")).A2AAdmin);
/** /tasks/PATH */
export const Tasks = screen<{ path: string[] }>(async () => (await tasks()).Tasks);
/** The timeline's row for a task.assign. */
export const TaskEvent = screen<{ event: RoomEvent }>(async () => (await tasks()).TaskEvent, null);
/** A line under a meeting's action item. */
export const ActionItemTask = screen<{ room: Room; item: Omit<Schemas["ActionItem"], "item"> }>(
  async () => (await tasks()).ActionItemTask,
  null,
);
const AssignTask = screen<{ draft: Draft; onClose: () => void }>(async () => (await tasks()).AssignTask, null);
export const openAssign = (draft: Draft) => openDialog((close) => <AssignTask draft={draft} onClose={close} />);
