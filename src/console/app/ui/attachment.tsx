import { Download, FileText } from "lucide-preact";
import { useState } from "preact/hooks";
import type { FileBlock, ImageBlock } from "../../../core/ports/index.js";
import { Button } from "./controls.js";
import { count } from "./format.js";
import { Text } from "./text.js";

export const isShownImage = (mimeType: string) => /^image\/(png|jpeg|gif|webp)$/.test(mimeType);

/** An image, or a file to save. Nothing else is opened in the page. */
export function Attachment({ block }: { block: ImageBlock | FileBlock }) {
  const [isLarge, setLarge] = useState(false);
  const [isBroken, setBroken] = useState(false);
  const { data, mimeType } = block;
  if (isShownImage(mimeType) && !isBroken) {
    return (
      <Button class="image" aria-label="Enlarge the image" aria-pressed={isLarge} onClick={() => setLarge(!isLarge)}>
        <img src={`data:${mimeType};base64,${data}`} alt="Attached" onError={() => setBroken(true)} />
      </Button>
    );
  }
  const name = block.type === "file" ? block.name : undefined;
  return (
    <a class="file" download={name ?? "attachment"} href={`data:application/octet-stream;base64,${data}`}>
      <FileText />
      <span class="one-line">
        <Text>{name ?? mimeType}</Text>
      </span>
      <span class="muted">{count(Math.ceil((data.length * 0.75) / 1000))} kB</span>
      <Download />
    </a>
  );
}
