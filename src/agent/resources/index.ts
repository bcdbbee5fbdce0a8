export { discoverResources } from "./discover.js";
export type { ResourceProblem } from "./files.js";
export type { Instructions } from "./instructions.js";
export { loadSkills, skillFolders } from "./skills.js";
export { loadTemplates } from "./templates.js";
