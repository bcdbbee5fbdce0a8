import { spawnSync } from "node:child_process";

/** Whether a process exists and is no zombie. */
export const isRunning = (pid) => /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", `${pid}`]).stdout.toString());
