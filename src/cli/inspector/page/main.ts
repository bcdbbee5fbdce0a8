import { Inspector } from "./inspector.js";
import { SessionData } from "./session-data.js";

const blocks = document.querySelectorAll('script[type="application/json"]');
const data = new SessionData(Array.from(blocks, (block) => JSON.parse(block.textContent)));
new Inspector(data).mount(document.body);
