import type { Session } from "../core/session.js";
import { readLog } from "./log.js";
import type { ConsoleSettings, PageSetup } from "./log-page.js";

// The console as one HTML document, which needs no other file and may load none.

const DOCTYPE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">`;

/** How every file of `belay inspect` begins, by which an earlier one is known. */
export const FILE_START = `${DOCTYPE}
<meta name="generator" content="belay inspect">`;

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><rect width="24" height="24" rx="6" fill="#4f46e5"/><path d="M9 5v10a4 4 0 1 0 4-4H9" fill="none" stroke="#fff" stroke-width="2.2" stroke-linecap="round"/></svg>`;

/** The live console. It holds no data, and asks the routes beside it for everything. */
export async function consoleResponse(settings: ConsoleSettings = {}): Promise<Response> {
  const { policy, head, tail } = await frame();
  return new Response(DOCTYPE + head + jsonBlock(settings) + tail, {
    headers: {
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": `${policy}; connect-src 'self'; frame-ancestors 'none'`,
      "referrer-policy": "same-origin",
      "x-content-type-options": "nosniff",
      "cache-control": "no-cache",
    },
  });
}

const REFUSAL_STYLE = `html{color-scheme:light dark;font:15px/1.5 system-ui,sans-serif;text-align:center}
body{max-width:26em;margin:30vh auto;padding:0 24px}h1{font-size:18px}p{opacity:.7;text-wrap:balance}`;

/** A refusal as a page, if a browser is going to show it. Any other client gets it as it is. */
export async function readableRefusal({ headers }: Request, refusal: Response): Promise<Response> {
  if (!headers.get("accept")?.includes("text/html")) return refusal;
  const { error } = (await refusal.json()) as { error: Error };
  const body = `${DOCTYPE}
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Belay</title>
<style>${REFUSAL_STYLE}</style>
<img src="data:image/svg+xml,${encodeURIComponent(ICON)}" width="40" alt="Belay">
<h1>You do not have access</h1>
<p>${error.message.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</p>`;
  const page = new Response(body, refusal);
  page.headers.set("content-type", "text/html; charset=utf-8");
  page.headers.set(
    "content-security-policy",
    `default-src 'none'; style-src ${await hashOf(REFUSAL_STYLE)}; img-src data:`,
  );
  return page;
}

/** The console, read-only and with one session in it, as the pieces of a file. No piece grows with the session. */
export async function* consoleFile(session: Session): AsyncGenerator<string> {
  const { policy, head, tail } = await frame();
  const setup: PageSetup = { file: { sessionId: session.id, madeAt: Date.now() } };
  yield `${FILE_START}\n<meta http-equiv="Content-Security-Policy" content="${policy}">${head}${jsonBlock(setup)}`;
  for (let after = 0, end = 1; after < end; ) {
    const page = await readLog(session, after);
    yield jsonBlock(page);
    ({ after, end } = page);
  }
  yield tail;
}

async function frame() {
  const { script, style } = await import("./bundle.js");
  const policy = [
    "default-src 'none'",
    `script-src ${await hashOf(script)}`,
    `style-src ${await hashOf(style)}`,
    "img-src data:",
    "font-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ].join("; ");
  const head = `
<meta name="viewport" content="width=device-width, initial-scale=1, interactive-widget=resizes-content">
<title>Belay</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<style>${style}</style>
<body>
<noscript>This page needs JavaScript.</noscript>
<div id="app"></div>
`;
  return { policy, head, tail: `<script type="module">${script}</script>\n` };
}

/** Without a "<", nothing can end the element or open a comment. */
const jsonBlock = (value: object) =>
  `<script type="application/json">${JSON.stringify(value).replaceAll("<", "\\u003c")}</script>\n`;

async function hashOf(source: string): Promise<string> {
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(source));
  return `'sha256-${btoa(String.fromCharCode(...new Uint8Array(hash)))}'`;
}
