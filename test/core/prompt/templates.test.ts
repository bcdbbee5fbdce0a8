// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the templates' own syntax
import { expect, test } from "vitest";
import { fillTemplate } from "../../../src/core/prompt/templates.js";

test.each([
  ["awk '{print \\$2}' $1", "log", "awk '{print $2}' log"],
  ["\\$@ \\$ARGUMENTS \\${@:2} \\$HOME $$", "", "$@ $ARGUMENTS ${@:2} \\$HOME $$"],
  ["$1: ${@:2}", "a b c", "a: b c"],
  ["${@:2:2}", "a b c d", "b c\n\na d"],
  ["${1}0 ${2:-main} ${3}.", "a", "a0 main ."],
  ["${@:-all} ${HOME:-x}", "", "all ${HOME:-x}"],
  ["$2", "a b", "b\n\na"],
  ["$1 $2", ["$2", "\\$1"], "$2 \\$1"],
])("%s with %j is filled in", (body, args, text) => {
  expect(fillTemplate([{ name: "t", body }], "t", args)).toBe(text);
});
