import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { Session } from "../../core/session.js";
import { readReport } from "./read-report.js";

/** How every page begins, by which an earlier one is known. */
export const PAGE_START = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="belay inspect">`;

/** The build puts what it makes of ./page beside the command. */
const built = (name: string) => readFile(new URL(name, import.meta.url), "utf8");
const hashOf = (source: string) => `'sha256-${createHash("sha256").update(source).digest("base64")}'`;

/** A session's page, as pieces of one HTML file. Stored text is in it only as JSON, which the page shows as text. */
export async function* inspectorDocument(session: Session): AsyncGenerator<string> {
  const [script, style] = await Promise.all([built("inspector-page.js"), built("inspector-style.css")]);
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ];
  yield `${PAGE_START}
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Belay session</title>
<style>${style}</style>
<body>
<noscript>This page needs JavaScript to show the session.</noscript>
`;
  for await (const piece of readReport(session)) {
    // Without a "<", nothing can end the element or open a comment.
    yield `<script type="application/json">${JSON.stringify(piece).replaceAll("<", "\\u003c")}</script>\n`;
  }
  yield `<script type="module">${script}</script>\n`;
}
