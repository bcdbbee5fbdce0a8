// biome-ignore-all lint/suspicious/noControlCharactersInRegex: they are the subject of this file

/** A control sequence with its number and letter; a string such as a title or link; any other escape; a control character. */
const CONTROL =
  /\x1b\[(\d*)[0-?]*[ -/]*([@-~])|\x1b[\]P_^X][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]?|[\r\n\b\x07]/g;
/** As on a screen, the cursor moves within one row of a longer line, which keeps each move cheap. */
const WIDTH = 2000;

/** What a terminal would show of a command's output: no colours, and of a progress display only its last state. */
export function terminalText(output: string): string {
  if (!/[\x1b\r\b]/.test(output)) return output;
  const rows = [""];
  const wrapped = new Set<number>();
  let row = 0;
  let column = 0;

  function moveTo(toRow: number, toColumn: number): void {
    row = Math.max(0, Math.min(toRow, rows.length));
    column = Math.max(0, Math.min(toColumn, WIDTH));
    rows[row] ??= "";
  }

  function write(text: string): void {
    for (let at = 0; at < text.length; ) {
      if (column === WIDTH) {
        wrapped.add(row);
        moveTo(row + 1, 0);
      }
      const part = text.slice(at, at + WIDTH - column);
      const old = rows[row] as string;
      rows[row] = old.slice(0, column).padEnd(column) + part + old.slice(column + part.length);
      column += part.length;
      at += part.length;
    }
  }

  /** The moves and erasures that progress displays use. Others, such as clearing the screen, would lose output. */
  function obey(letter: string, number: number): void {
    const steps = number || 1;
    const old = rows[row] as string;
    if (letter === "A" || letter === "F") moveTo(row - steps, letter === "A" ? column : 0);
    else if (letter === "B" || letter === "E") moveTo(row + steps, letter === "B" ? column : 0);
    else if (letter === "C" || letter === "D") moveTo(row, column + (letter === "C" ? steps : -steps));
    else if (letter === "G") moveTo(row, steps - 1);
    else if (letter === "K" && number === 1) rows[row] = old.slice(column + 1).padStart(old.length);
    else if (letter === "K") rows[row] = number === 0 ? old.slice(0, column) : "";
    else if (letter === "J" && number === 0) rows.splice(row, rows.length, old.slice(0, column));
  }

  let end = 0;
  for (const { 0: control, 1: number, 2: letter, index } of output.matchAll(CONTROL)) {
    write(output.slice(end, index));
    end = index + control.length;
    if (control === "\n") {
      wrapped.delete(row);
      moveTo(row + 1, 0);
    } else if (control === "\r") column = 0;
    else if (control === "\b") moveTo(row, column - 1);
    else if (letter) obey(letter, Number(number));
  }
  write(output.slice(end));
  return rows
    .map((text, index) => (wrapped.has(index) || index === rows.length - 1 ? text : `${text}\n`))
    .join("")
    .toWellFormed();
}
