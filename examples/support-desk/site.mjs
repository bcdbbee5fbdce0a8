// A stand-in for your own site: its sign-in, which here believes anyone, and its page.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { Hono } from "hono";
import { setCookie } from "hono/cookie";
import { parse } from "hono/utils/cookie";

const USERS = [{ name: "ada" }, { name: "bob" }, { name: "sam", isStaff: true }, { name: "sue", isStaff: true }];

export function userOf(request) {
  const { user } = parse(request.headers.get("cookie") ?? "");
  return USERS.find(({ name }) => name === user);
}

const { outputFiles } = await build({
  entryPoints: [fileURLToPath(new URL("page.jsx", import.meta.url))],
  outdir: "page",
  jsx: "automatic",
  bundle: true,
  minify: true,
  write: false,
});
const [script, style] = outputFiles.map(({ text }) => text);

const page = (body) => `<!doctype html><html lang="en"><meta charset="utf-8"><title>Support desk</title>
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,"><style>${style}</style>${body}`;

const link = ({ name, isStaff }) => `<li><a href="/sign-in/${name}">${name}</a>, ${isStaff ? "staff" : "a customer"}`;

export const site = new Hono()
  .get("/", (c) =>
    c.html(
      page(`<main><h1>Support desk</h1><p>Sign in as one of these. For two at once, use a private window.</p>
<ul>${USERS.map(link).join("")}</ul></main>`),
    ),
  )
  .get("/sign-in/:name", (c) => {
    const user = USERS.find(({ name }) => name === c.req.param("name"));
    if (!user) return c.notFound();
    setCookie(c, "user", user.name, { httpOnly: true, sameSite: "Lax" });
    return c.redirect(user.isStaff ? "/agent/" : `/support?chat=${user.name}/support`);
  })
  .get("/support", (c) => c.html(page(`<main id="app"></main><script type="module" src="/page.js"></script>`)))
  .get("/page.js", (c) => c.body(script, 200, { "content-type": "text/javascript" }));
