import { render } from "preact";
import type { PageSetup } from "../log-page.js";
import { App } from "./app.js";
import { AppContext } from "./context.js";
import { fileSource } from "./source/file-source.js";
import { PagedList } from "./source/paged-list.js";
import { serverSource } from "./source/server-source.js";
import "./styles/index.css";

const [first, ...pages] = document.querySelectorAll('script[type="application/json"]');
const setup: PageSetup = JSON.parse(first?.textContent ?? "{}");
const source = setup.file ? fileSource(pages) : serverSource(location.origin + location.pathname.replace(/\/?$/, "/"));
const inbox = new PagedList(source.pending, ({ sessionId, callId }) => `${callId} ${sessionId}`);
if (source.isLive) inbox.follow();

render(
  <AppContext value={{ source, setup, inbox }}>
    <App />
  </AppContext>,
  document.getElementById("app") as HTMLElement,
);
