export { fileSystemConformance } from "../testing/conformance/file-system.js";
export { shellConformance } from "../testing/conformance/shell.js";
export { storageConformance } from "../testing/conformance/storage.js";
export { CrashTestError, type CrashTestOptions, crashTest, type Scenario } from "../testing/crash/crash-test.js";
export { ReplayError, type ReplayOptions, replay } from "../testing/replay/replay.js";
export { type Script, type ScriptedReply, scriptedModel } from "../testing/scripted-model.js";
export { type TestClock, testClock } from "../testing/test-clock.js";
