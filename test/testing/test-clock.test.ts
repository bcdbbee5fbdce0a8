import { testClock } from "belay-harness/testing";
import { expect, test } from "vitest";

test("a test clock that starts at a Date tells the time in milliseconds", () => {
  const clock = testClock(new Date(5000));
  clock.advance(1);
  expect(clock.now()).toBe(5001);
  clock.advanceTo(new Date(9000));
  expect(clock.now()).toBe(9000);
});

test("a test clock refuses what is no time, and keeps its own", () => {
  const clock = testClock(5000);
  expect(() => clock.advanceTo("tomorrow")).toThrow("Unix milliseconds");
  expect(clock.now()).toBe(5000);
});
