// The site that the installed project's Playwright tests visit.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";

/** What `garden.html` asks of a visitor. The tests get these through the environment. */
export const SECRETS = {
  cookie: "c00kie-7f3a91",
  key: "k3y-b82e55d0",
  password: "passw0rd-91c4",
  token: "t0ken-5d1e77aa",
};

function isSignedIn({ headers }) {
  return (
    headers.cookie === `sid=${SECRETS.cookie}` &&
    headers["x-api-key"] === SECRETS.key &&
    headers.authorization === `Basic ${btoa(`ada:${SECRETS.password}`)}`
  );
}

export async function serveSite() {
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, "http://site");
    response.setHeader("content-type", "text/html");
    if (pathname === "/no-content") return response.writeHead(204).end();
    if (pathname === "/garden.html" && !isSignedIn(request)) {
      return response.writeHead(401, { "www-authenticate": "Basic" }).end("Sign in");
    }
    const page = await readFile(new URL(`site${pathname}`, import.meta.url)).catch(() => null);
    response.writeHead(page ? 200 : 404).end(page ?? "Not found");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => (server.closeAllConnections(), server.close());
  return { server, url: `http://127.0.0.1:${server.address().port}`, close };
}
