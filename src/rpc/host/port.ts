import { err, messageOf, ok, type Result } from "../../core/ports/index.js";
import { isObject } from "../../core/ports/is-object.js";
import { dataOf, HostError } from "../errors.js";

/** A port may answer with a `Result`, as in the library. Gives its value, or throws its error as an error response. */
export function plainAnswer(method: string, answer: unknown): unknown {
  if (!isObject(answer)) return answer;
  const { ok, value = null, error, ...others } = answer;
  if (ok === true && error == null && Object.keys(others).length === 0) return value;
  if (ok !== false) return answer;
  const said = isObject(error) ? error.message : error;
  throw new HostError(typeof said === "string" ? said : `The host's ${method} failed.`, error);
}

/**
 * Makes the function that turns a request into what a port returns. An error response keeps its `data.code` if that
 * is one of `codes`, and any other failure gets the first of them.
 */
export function portResult<Code extends string, Failure>(
  Class: new (code: Code, message: string) => Failure,
  codes: readonly [NoInfer<Code>, ...NoInfer<Code>[]],
) {
  return <T>(request: Promise<T>): Promise<Result<T, Failure>> =>
    request.then(ok<T>, (thrown) => {
      const code = codes.find((candidate) => candidate === dataOf(thrown).code) ?? codes[0];
      return err(new Class(code, messageOf(thrown)));
    });
}

export const nothing = () => undefined;
