// A restricted room between a browser, the command line and the real enclave.

import { renameSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createRoom, eventually, gone, inspect, message, openRoom, say, startDemo, texts } from "./rig/index.ts";

const { server, signIn } = await startDemo("alice", "bob", "carol");

test("a new browser reads its person's history, and waits out an enclave that has lost its key", async () => {
  const alice = await signIn("alice");
  const room = await createRoom(alice, "payroll", "Restricted");
  await say(alice, "before Bob");
  await message(alice, "before Bob").waitFor();
  await server.cli("alice", ["room", "add", room, "bob"]);
  await server.send("bob", room, "from the terminal");
  await say(alice, "from the browser");
  await message(alice, "from the browser").waitFor();
  const shared = ["from the terminal", "from the browser"];
  await eventually(() => server.history("bob", room), shared);

  const bob = await signIn("bob");
  await openRoom(bob, room);
  await eventually(() => texts(bob), shared);

  const key = join(server.folder, "data", "keys", "enclave.key");
  renameSync(key, `${key}.away`);
  await server.kill();
  await server.start();
  await server.cli("alice", ["room", "add", room, "carol"]);
  await say(alice, "under the next key");
  const held = alice.getByText(/access to restricted rooms is held/i).first();
  await held.waitFor();
  await inspect(alice, "restricted-enclave-down");

  renameSync(`${key}.away`, key);
  await eventually(() => texts(bob), [...shared, "under the next key"]);
  await gone(held);
  await eventually(() => server.history("carol", room), ["under the next key"]);
});
