// Bundles the client into dist. Every file is stored gzipped, which is how the server sends it.

import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, relative } from "node:path";
import { gzipSync } from "node:zlib";
import { type BuildOptions, build } from "esbuild";
import { mlsInBrowser } from "./browser-mls.ts";

const MAX_FIRST_USE_BYTES = 150_000;

const shared = { bundle: true, minify: true, write: false, target: ["chrome123", "firefox125", "safari17.5"] } satisfies BuildOptions;

const { outputFiles, metafile } = await build({
  ...shared,
  entryPoints: ["src/main.tsx"],
  outdir: "assets",
  entryNames: "[name]-[hash]",
  publicPath: "/assets",
  format: "esm",
  splitting: true,
  metafile: true,
  alias: { react: "preact/compat", "react-dom": "preact/compat", entities: "./src/text/entities.ts" },
  loader: { ".woff2": "file" },
  ...mlsInBrowser,
});

const files = new Map<string, Uint8Array | string>(outputFiles.map((file) => [relative(".", file.path), file.contents]));
for (const name of readdirSync("public")) files.set(name, readFileSync(`public/${name}`));

/** A module's file, and the chunks that load with it. */
function outputOf(source: string) {
  const [file, output] = Object.entries(metafile.outputs).find(([, { entryPoint }]) => entryPoint === source) ?? [];
  if (!file || !output) throw new Error(`esbuild wrote nothing for ${source}`);
  return { file, css: output.cssBundle, chunks: output.imports.filter(({ kind }) => kind === "import-statement").map(({ path }) => path) };
}

const main = outputOf("src/main.tsx");
// A new device publishes its keys at once, so that counts too.
const firstUse = [main, outputOf("src/sealed/host.ts")].flatMap(({ file, chunks }) => [file, ...chunks]);
const tags = [
  `<link rel="stylesheet" href="/${main.css}" />`,
  `<script type="module" src="/${main.file}"></script>`,
  ...main.chunks.map((chunk) => `<link rel="modulepreload" href="/${chunk}" />`),
];
const page = readFileSync("src/index.html", "utf8").replace("<!-- bundle -->", tags.join("\n    "));
files.set("index.html", page);

const worker = await build({
  ...shared,
  entryPoints: ["src/worker/worker.ts"],
  define: {
    RELEASE: JSON.stringify(createHash("sha256").update(page).digest("hex").slice(0, 16)),
    SHELL: JSON.stringify([...files.keys()].filter((name) => !name.endsWith(".woff2")).map((name) => `/${name}`)),
  },
});
for (const file of worker.outputFiles) files.set("worker.js", file.contents);

for (const name of readdirSync("dist")) if (name !== ".keep") rmSync(`dist/${name}`, { recursive: true });
let firstUseBytes = 0;
for (const [name, contents] of files) {
  const gzipped = gzipSync(contents, { level: 9 });
  mkdirSync(dirname(`dist/${name}`), { recursive: true });
  writeFileSync(`dist/${name}.gz`, gzipped);
  if (firstUse.includes(name)) firstUseBytes += gzipped.length;
}
console.log(`web client: ${firstUseBytes} bytes of gzipped script to first use`);
if (firstUseBytes > MAX_FIRST_USE_BYTES) throw new Error(`that is over the budget of ${MAX_FIRST_USE_BYTES}`);
