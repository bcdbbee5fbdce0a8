// Mutation testing of the fold and of the decision to start a call. docs/reliability.md says how to run it.
export default {
  testRunner: "vitest",
  mutate: ["src/core/state/reduce.ts", "src/core/loop/tools/decide.ts"],
  // These two load almost nothing else, so a mutant takes a fraction of a second.
  testFiles: ["test/core/state/reduce.test.ts", "test/core/decide.test.ts"],
  ignorePatterns: ["/*", "!/src", "!/test", "!/package.json", "!/vitest.config.ts"],
  // A timeout counts as a mutant caught, so a busy machine must cause none.
  timeoutMS: 120_000,
  reporters: ["clear-text", "progress"],
  clearTextReporter: { reportTests: false, logTests: false },
};
