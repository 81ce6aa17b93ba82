// Images and recordings, as parts of a message's content.
import type { Pcm, PixelLayout } from "./schema";

function base64(bytes: Uint8Array): string {
  // A call takes only so many arguments. A multiple of three leaves no padding between the pieces.
  const step = 3 * 4096;
  let text = "";
  for (let at = 0; at < bytes.length; at += step) text += btoa(String.fromCharCode(...bytes.subarray(at, at + step)));
  return text;
}

/** Takes the bytes of a JPEG, PNG, WebP or GIF file. A phone's build can only pass those on to the cloud. */
export function imagePart(file: Uint8Array) {
  return { type: "image_url", image_url: `data:;base64,${base64(file)}` };
}

export function pixelsPart(pixels: Uint8Array, layout: PixelLayout) {
  return { type: "image", pixels: base64(pixels), ...layout };
}

/** For a model that hears, or for the cloud. */
export function recordingPart({ data, ...format }: Pcm) {
  const pcm = base64(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
  return { type: "input_audio", input_audio: { pcm, ...format } };
}
