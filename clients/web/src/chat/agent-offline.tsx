// The line under one's own mention of an agent that nothing is running.

import { api } from "../api/client.ts";
import { isExternal } from "../api/types.ts";
import { usePresence } from "../state/presence.ts";
import { self } from "../state/session.ts";
import { useLoad } from "../ui/hooks.ts";

export function AgentOffline({ agent: person }: { agent: string }) {
  const { data: agent } = useLoad(() => api.get("/v1/people/{person}", { person }), [person]);
  // Presence does not cross domains.
  const presence = usePresence(agent && !isExternal(agent) ? [agent] : [])[person];
  if (!agent || isExternal(agent) || !presence || presence === "live") return null;
  const [owner] = agent.handle.split("/");
  return (
    <p class="hint" role="status">
      @{agent.handle} is offline. It gets this when {owner === self.value.person.handle ? "you start" : `@${owner} starts`}{" "}
      <code>parley supervisor</code>.
    </p>
  );
}
