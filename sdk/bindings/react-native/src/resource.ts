import { type Control, call, type Handle, native } from "./native";
import type { Pcm } from "./schema";

/** A path, a name or a buffer goes as it is, and anything else as JSON. */
export function encode(input: string | ArrayBuffer | object): string | ArrayBuffer {
  return typeof input === "string" || input instanceof ArrayBuffer ? input : JSON.stringify(input);
}

/** A line of JSON in ASCII, and then a copy of the bytes. */
export function withLine(json: object, data: ArrayBufferView): ArrayBuffer {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const line = `${JSON.stringify(json).replace(/[^ -~]/g, escaped)}\n`;
  const bytes = new Uint8Array(line.length + data.byteLength);
  bytes.set([...line].map((character) => character.charCodeAt(0)));
  bytes.set(new Uint8Array(data.buffer, data.byteOffset, data.byteLength), line.length);
  return bytes.buffer;
}

export function encodePcm(audio: Float32Array | Pcm): ArrayBuffer {
  const { data, ...format } = audio instanceof Float32Array ? { data: audio, type: "float32" } : audio;
  return withLine(format, data);
}

/** Something native, which is freed when it is closed or collected. */
export abstract class Resource {
  protected readonly handle: Handle;

  constructor(handle: Handle) {
    this.handle = handle;
  }

  /** Calls in progress, and the resources that were made from this one, go on. */
  close(): void {
    native.close(this.handle);
  }
}

/** One that takes its calls in turn. */
export abstract class SerialResource extends Resource {
  private turn: Promise<unknown> = Promise.resolve();

  protected async ask<T>(name: string, input: Parameters<typeof encode>[0], control?: Control): Promise<T> {
    const [encoded, share] = [encode(input), native.share(this.handle)];
    const result = this.turn.then(() => call<string>(name, share, encoded, control)).finally(() => native.close(share));
    this.turn = result.catch(() => {});
    return JSON.parse(await result);
  }
}
