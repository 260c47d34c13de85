// The frame of every screen, and which screen an address means.

import { computed, useSignalEffect } from "@preact/signals";
import { CloudOff, Compass, MapPinOff, MessagesSquare, Plus } from "lucide-preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { RoomScreen } from "../chat/room.tsx";
import { ElevationNotice } from "../elevations/notice.tsx";
import { Browse } from "../find/browse.tsx";
import { Search } from "../find/search.tsx";
import { Admin, Leases, Legal, LostNotice, MeetingLink, Settings, Tasks } from "../screens.tsx";
import { directCount, lostRooms, rooms } from "../state/rooms.ts";
import { address, segments } from "../state/router.ts";
import { self } from "../state/session.ts";
import { connection, reconnectNow, refusal } from "../state/stream.ts";
import { Button } from "../ui/button.tsx";
import { Dialogs } from "../ui/dialog.tsx";
import { pageTitle, useTitle } from "../ui/hooks.ts";
import { Page } from "../ui/page.tsx";
import { Empty, Failed } from "../ui/states.tsx";
import { Toasts } from "../ui/toast.tsx";
import { openNewDM, openNewRoom } from "./create.tsx";
import { handleShortcut } from "./shortcuts.tsx";
import { Sidebar } from "./sidebar.tsx";

const waiting = computed(() => [...rooms.value.values()].reduce((sum, room) => sum + directCount(room), 0));

export function App() {
  useLayoutEffect(() => addEventListener("keydown", handleShortcut), []);
  useSignalEffect(() => {
    document.title = `${waiting.value ? `(${waiting.value}) ` : ""}${pageTitle.value ? `${pageTitle.value} · ` : ""}Parley`;
  });
  const [section, id] = segments();
  const screen = section === "rooms" ? id : section;
  const main = useRef<HTMLElement>(null);
  // A screen reader learns of the new screen by the focus, unless the screen took it itself.
  useEffect(() => {
    if (screen && !main.current?.contains(document.activeElement)) main.current?.focus();
  }, [screen]);
  return (
    <div class={`app ${section ? "" : "at-home"}`} data-connection={connection.value}>
      <button type="button" class="button skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <div role="status">
        {connection.value === "offline" ? <OfflineNotice /> : <ElevationNotice />}
        {lostRooms.value.length > 0 && <LostNotice />}
      </div>
      <div class="columns">
        <Sidebar />
        <main ref={main} tabIndex={-1}>
          <Screen key={screen} />
        </main>
      </div>
      <Dialogs />
      <Toasts />
    </div>
  );
}

function Screen() {
  const [error] = useErrorBoundary();
  if (error) return <Failed error={error} retry={() => location.reload()} />;
  const [section, ...path] = segments();
  const [id = "", ...rest] = path;
  switch (section) {
    case undefined:
      return <Home />;
    case "rooms":
      return <RoomScreen roomId={id} path={rest} />;
    case "browse":
      return <Browse />;
    case "search":
      return <Search />;
    case "settings":
      return <Settings path={path} />;
    case "admin":
      return <Admin path={path} />;
    case "legal":
      return <Legal path={path} />;
    case "leases":
      return <Leases path={path} />;
    case "tasks":
      return <Tasks path={path} />;
    case "meet":
      return <MeetingLink roomId={id} token={address.value.hash.slice(1)} />;
    default:
      return (
        <Page title="Not found">
          <Empty icon={MapPinOff} title="There is no such page">
            Check the address, or choose a room.
          </Empty>
        </Page>
      );
  }
}

function Home() {
  useTitle("");
  const actions = (
    <>
      <Button variant="primary" icon={Plus} onClick={openNewRoom}>
        Create a room
      </Button>
      <a class="button" href="/browse">
        <Compass />
        Find a room
      </a>
      <Button onClick={openNewDM}>Message someone</Button>
      {self.value.person.roles.includes("admin") && (
        <a class="button" href="/admin/invitations">
          Invite colleagues
        </a>
      )}
    </>
  );
  return (
    <Empty icon={MessagesSquare} title={`Welcome, ${self.value.person.name}`} actions={actions}>
      {rooms.value.size ? "Choose a conversation, or start a new one." : "You are in no rooms yet. Join one, or start the first."}
    </Empty>
  );
}

function OfflineNotice() {
  return (
    <div class="offline">
      <CloudOff />
      <span>{refusal.value || "Offline. What you send is kept, and goes out when the connection is back."}</span>
      <button type="button" class="link" onClick={reconnectNow}>
        Try now
      </button>
    </div>
  );
}
