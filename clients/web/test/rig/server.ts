// The built binary, run on loopback with a folder of its own.

import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

const binary = resolve(process.env.PARLEY_BINARY ?? "../../bin/parley");

/** The command of an empty demo. `people` has commas, and the first administers the domain. */
export const demo = (people: string, ...flags: string[]) => ["demo", "--empty", "--people", people, ...flags];

export class Server {
  url = "";
  /** The link that the latest start printed for each person, and for "owner" on a first run. */
  readonly links = new Map<string, string>();
  readonly folder = mkdtempSync(join(tmpdir(), "parley-web-"));
  private process?: ChildProcess;
  private readonly supervisors: ChildProcess[] = [];

  /** `command` is "serve", or "demo" and its flags. `settings` is the text of parley.toml. */
  constructor(
    private readonly command: string[],
    private readonly settings = "",
  ) {}

  /** Starts it, on the same port as before if it has run already. */
  async start() {
    const config = join(this.folder, "parley.toml");
    writeFileSync(config, this.settings);
    const listen = `127.0.0.1:${this.url ? new URL(this.url).port : 0}`;
    const child = spawn(binary, [...this.command, "--data", join(this.folder, "data"), "--config", config, "--listen", listen]);
    this.process = child;
    let log = "";
    child.stderr.on("data", (text) => {
      log += text;
    });
    await once(child, "spawn");
    for await (const line of createInterface(child.stdout)) {
      const [, name = "owner", link] = /^(?:sign in as (\S+)|create the owner's account): (\S+)$/.exec(line) ?? [];
      if (link) this.links.set(name, link);
      if (!line.startsWith("ready ")) continue;
      this.url = line.slice("ready ".length);
      return this;
    }
    throw new Error(`parley stopped before it was ready:\n${log}`);
  }

  async kill() {
    if (this.process?.kill("SIGKILL")) await once(this.process, "exit");
  }

  /** Runs work while the server's process is stopped, so that it answers nobody. */
  async whileStalled(work: () => Promise<void>) {
    this.process?.kill("SIGSTOP");
    await work().finally(() => this.process?.kill("SIGCONT"));
  }

  async close() {
    for (const supervisor of this.supervisors) if (supervisor.kill()) await once(supervisor, "exit");
    await this.kill();
    rmSync(this.folder, { recursive: true });
  }

  /** Starts the command line as a person. */
  run(name: string, ...args: string[]) {
    const profile = join(this.folder, "data", "profiles", name);
    return promisify(execFile)(binary, ["--profile", profile, ...args], {
      maxBuffer: 1 << 28,
      env: { ...process.env, PARLEY_KEYRING: "off" },
    });
  }

  /** Runs a person's supervisor until the server is closed, and fails the test if it fails. */
  supervise(name: string) {
    this.supervisors.push(this.run(name, "supervisor").child);
  }

  /** Runs the command line as a person, and returns the JSON objects that it printed. */
  // biome-ignore lint/suspicious/noExplicitAny: each caller knows what its command prints
  async cli<T = any>(name: string, args: string[], input = ""): Promise<T[]> {
    const running = this.run(name, "--json", ...args);
    running.child.stdin?.on("error", () => {}).end(input); // It may have exited already, and its code says how.
    const lines = (await running).stdout.split("\n").filter(Boolean);
    return lines.map((line) => JSON.parse(line));
  }

  /** Signs a terminal in. `approve` is given the link that it prints, and returns the one-time code. */
  async login(name: string, flags: string[], approve: (link: string) => Promise<string | null>) {
    const login = this.run(name, "login", this.url, ...flags);
    const link = await new Promise<string>((resolve, reject) => {
      login.catch(reject);
      if (login.child.stdout) createInterface(login.child.stdout).on("line", (line) => line.includes("/approve") && resolve(line.trim()));
    });
    login.child.stdin?.end(`${await approve(link)}\n`);
    await login;
  }

  /** Adds an agent whose harness is a shell script. */
  async addAgent(owner: string, name: string, script: string, flags: string[] = [], input = "") {
    const harness = join(this.folder, `harness-${name}`);
    writeFileSync(harness, script, { mode: 0o700 });
    await this.cli(owner, ["agent", "add", name, "--harness", "exec", ...flags, "--", harness], input);
  }

  /** The texts of a room's messages, as a person's terminal reads them. */
  async history(name: string, room: string): Promise<string[]> {
    return (await this.cli(name, ["history", room])).filter(({ type }) => type === "message").map(({ body }) => body);
  }

  /** Creates a private room, adds the others, and returns its ID. */
  async room(name: string, owner: string, ...others: string[]): Promise<string> {
    const [{ room_id }] = await this.cli(owner, ["room", "create", name]);
    for (const other of others) await this.cli(owner, ["room", "add", room_id, other]);
    return room_id;
  }

  /** Sends a message, and returns its ID. */
  async send(name: string, room: string, text: string, ...flags: string[]): Promise<string> {
    const [{ event_id }] = await this.cli(name, ["send", room, "-", ...flags], text);
    return event_id;
  }
}
