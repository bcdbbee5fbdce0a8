import * as z from "zod";
import { name } from "./shapes.js";

/** What every method of an open session takes. */
const target = { sessionId: name, lane: name.optional() };

export const on =
  <Fields extends z.ZodRawShape>(fields: () => Fields) =>
  () => ({ ...target, ...fields() });
export const bare = () => target;
export const nothing = () => z.null();
