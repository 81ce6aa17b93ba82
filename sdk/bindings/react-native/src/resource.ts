import { type Control, call, type Handle, native } from "./native";

/** A path or a name goes as it is, samples as a copy, and anything else as JSON. */
export function encode(input: string | Float32Array | object): string | ArrayBuffer {
  if (typeof input === "string") return input;
  return input instanceof Float32Array ? input.slice().buffer : JSON.stringify(input);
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
