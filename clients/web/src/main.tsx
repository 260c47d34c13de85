// The web client of Parley. docs/development.md says how to work on it.

import { CloudOff } from "lucide-preact";
import { render } from "preact";
import { hasCode, reasonOf } from "./api/client.ts";
import { App } from "./shell/app.tsx";
import { restoreDrafts } from "./state/drafts.ts";
import { startNotifications } from "./state/notifications.ts";
import { startOutbox } from "./state/outbox.ts";
import { startPresence } from "./state/presence.ts";
import { loadRooms, restoreRooms } from "./state/rooms.ts";
import { navigate } from "./state/router.ts";
import { startSealed } from "./state/sealed.ts";
import { refreshSelf, resumeSession, signInAgain } from "./state/session.ts";
import { onConnect, runStream } from "./state/stream.ts";
import { Button } from "./ui/button.tsx";
import { Empty } from "./ui/states.tsx";
import "./style.css";

const root = document.getElementById("app") as HTMLElement;

async function start() {
  if (!(await resumeSession())) return signInAgain();
  // Notifications listen before the rooms do, to tell a new event from one that is counted already.
  startNotifications();
  await Promise.all([restoreRooms(), restoreDrafts(), startOutbox()]);
  startPresence();
  startSealed();
  onConnect(() => refreshSelf().catch(() => {}));
  void runStream(loadRooms);
  render(<App />, root);
  // A private window may have no service worker, and then does without offline starts and notifications.
  navigator.serviceWorker?.addEventListener("message", ({ data }) => navigate(data));
  navigator.serviceWorker?.register("/worker.js").catch(() => {});
}

start().catch((error) => {
  if (hasCode(error, "revoked", "unauthenticated")) return signInAgain();
  render(
    <Empty icon={CloudOff} title="Parley could not start" actions={<Button onClick={() => location.reload()}>Try again</Button>}>
      {reasonOf(error)}
    </Empty>,
    root,
  );
});
