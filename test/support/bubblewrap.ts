import { spawnSync } from "node:child_process";

/** Whether this user, or the one given, can make a sandbox here. */
export const hasBubblewrap = (user = {}) =>
  spawnSync("bwrap", "--unshare-all --unshare-user --ro-bind / / --proc /proc true".split(" "), { ...user, cwd: "/" })
    .status === 0;
