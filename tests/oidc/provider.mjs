// Runs oidc-provider, a certified OpenID Connect provider, on loopback. It prints its address, and then reads the
// address that it is to send people back to. Its sign-in page takes any of the accounts below, with any password.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { default: Provider } = await import(createRequire(`${process.cwd()}/`).resolve("oidc-provider"));

const ACCOUNTS = {
  ann: { email: "ann@corp.example", email_verified: true, groups: ["/staff", "/Finance Team"] },
  bob: { email: "bob@corp.example", email_verified: true, groups: ["/Finance Team", "security"] },
  guest: { email: "guest@other.example", email_verified: true, groups: ["/staff"] },
  impostor: { email: "bob@corp.example", email_verified: false, groups: ["/Finance Team"] },
};

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
console.log(issuer);
const lines = createInterface(process.stdin).on("close", () => process.exit());
const [callback] = await once(lines, "line");

const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const provider = new Provider(issuer, {
  clients: [{ client_id: "tidegate", client_secret: "a secret: 100%", redirect_uris: [callback] }],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["for tests"] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], groups: ["groups"], profile: ["name"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...ACCOUNTS[sub] }) }),
});
// Its own pages would fetch a font.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
});
server.on("request", provider.callback());
console.log("ready");
