// An OpenID provider on a loopback port, which prints its issuer and runs until
// its stdin closes. It signs a browser in as the claims in its "person" cookie.
// A request for /outage begins one, or ends it.

import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

console.info = console.warn; // The library's notices must not reach stdout.

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const people = new Map();

const provider = new Provider(issuer, {
  // A native client's loopback redirect may have any port.
  clients: [
    {
      client_id: "parley",
      client_secret: "client-secret-for-tests",
      application_type: "native",
      redirect_uris: ["http://localhost/oidc/callback"],
    },
  ],
  claims: { email: ["email", "email_verified"], profile: ["name"] },
  conformIdTokenClaims: !process.argv.includes("--claims-in-id-token"),
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => people.get(sub) }),
});

async function signIn(request, response) {
  const person = JSON.parse(Buffer.from(request.headers.cookie.match(/\bperson=([\w-]+)/)[1], "base64url"));
  people.set(person.sub, person);
  const grant = new provider.Grant({ accountId: person.sub, clientId: "parley" });
  grant.addOIDCScope("openid email profile");
  await provider.interactionFinished(request, response, { login: { accountId: person.sub }, consent: { grantId: await grant.save() } });
}

const protocol = provider.callback();
let down = false;
server.on("request", (request, response) => {
  if (request.url === "/outage") down = !down;
  if (down) response.writeHead(502).end();
  else (request.url.startsWith("/interaction/") ? signIn : protocol)(request, response);
});
process.stdin.on("end", () => process.exit()).resume();
console.log(issuer);
