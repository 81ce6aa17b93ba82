import { CloudRelay } from "./cloud";
import { type Control, call, type Handle, native, pieces } from "./native";
import { encode, encodePcm, Resource, SerialResource } from "./resource";
import type * as schema from "./schema";

/** The backends, their threads, and the store of models. Calls run off the JavaScript thread. */
export class Runtime extends Resource {
  private readonly relay: CloudRelay;

  private constructor(handle: Handle, relay: CloudRelay) {
    super(handle);
    this.relay = relay;
  }

  static async create(options: schema.RuntimeOptions = {}, onEvent?: (event: schema.Event) => void): Promise<Runtime> {
    const relay = new CloudRelay();
    const onPiece = (piece: string) => {
      const event = JSON.parse(piece);
      if (!relay.take(event)) onEvent?.(event);
    };
    return new Runtime(await call("runtime_create", null, encode(options), { onPiece }), relay);
  }

  /** Opens a .cact file. A GGUF file, a folder or a hub id is converted first, once, which may take minutes. */
  async open(name: string, options: { context?: number; draft_model?: string } = {}): Promise<Model> {
    return new Model(await call("model_open", this.handle, `${encode(options)}\n${name}`));
  }

  async backends(): Promise<schema.Backend[]> {
    return JSON.parse(await call("backends", this.handle, "{}")).backends;
  }

  /** Writes segments as plain text or as subtitles. */
  async formatTranscript(
    segments: schema.Segment[],
    options: schema.FormatOptions,
  ): Promise<schema.FormattedTranscript> {
    return JSON.parse(await call("format_transcript", this.handle, encode({ segments, ...options })));
  }

  /** The key for hand-offs, in place of the environment's. Null brings that one back. */
  async setCloudKey(key: string | null): Promise<void> {
    await call(key === null ? "unset_cloud_key" : "set_cloud_key", this.handle, key ?? "");
  }

  /**
   * Sends later hand-offs through `fetcher`, which should obey `redirect: "manual"` and stream, as that of expo/fetch
   * does. A phone's build has no other way to the cloud.
   */
  async sendThrough(fetcher: typeof fetch): Promise<void> {
    this.relay.fetcher = fetcher;
    await call("relay_cloud_requests", this.handle, "");
  }

  /** For a memory warning: gives back what every model, session and index can, also during an answer. */
  async trim(options: { drop_cache?: boolean } = {}): Promise<void> {
    await call("runtime_trim", this.handle, encode(options));
  }

  /** Stops every call that has begun. */
  cancel(): void {
    native.cancel(this.handle);
  }
}

/** One mapped file. It takes any number of calls at once. */
export class Model extends Resource {
  async session(): Promise<Session> {
    return new Session(await call("session_create", this.handle, "{}"));
  }

  /** The file: its family, size, quality and tensors. */
  async inspect(): Promise<Record<string, unknown>> {
    return JSON.parse(await call("inspect", this.handle, "{}"));
  }

  /** Which backend runs each layer, and why. */
  async plan(): Promise<Record<"prefill" | "decode", Record<string, unknown>[]>> {
    return JSON.parse(await call("plan", this.handle, "{}"));
  }

  async tokenize(text: string): Promise<number[]> {
    return JSON.parse(await call("tokenize", this.handle, encode({ text }))).ids;
  }

  /** An abort ends it early, with the text so far. */
  async transcribe(
    audio: schema.Audio,
    options: schema.TranscriptionOptions = {},
    signal?: AbortSignal,
  ): Promise<schema.Transcript> {
    const segments: schema.Segment[] = [];
    const onPiece = (segment: string) => void segments.push(JSON.parse(segment));
    return { ...JSON.parse(await this.listen(audio, options, { onPiece, signal })), segments };
  }

  /** Gives each segment as soon as it is known. */
  async *segments(
    audio: schema.Audio,
    options: schema.TranscriptionOptions = {},
    signal?: AbortSignal,
  ): AsyncGenerator<schema.Segment, void> {
    yield* pieces((control) => this.listen(audio, options, control), JSON.parse, signal);
  }

  async captioner(options: schema.SpeechOptions & { step?: number } = {}): Promise<Captioner> {
    return new Captioner(await call("stream_create", this.handle, encode(options)));
  }

  /** A vector for each text, of which many in one call are faster. One that is too long needs `truncate`. */
  async embed(texts: string[], options: { truncate?: boolean } = {}): Promise<Float32Array[]> {
    const { length } = texts;
    const values = new Float32Array(await call<ArrayBuffer>("embed", this.handle, encode({ texts, ...options })));
    const width = values.length / length;
    return Array.from({ length }, (_, row) => values.slice(row * width, (row + 1) * width));
  }

  /** Give a `path` of documents to follow, a `file` to keep the index in, or both. A `name` is for `rag`. */
  async index(options: { path?: string; file?: string; encoding?: string; name?: string }): Promise<Index> {
    return new Index(await call("index_open", this.handle, encode(options)));
  }

  private async listen(audio: schema.Audio, options: object, control: Control): Promise<string> {
    const source = await (typeof audio === "string"
      ? call<Handle>("audio_open", this.handle, encode({ file: audio }))
      : call<Handle>("audio_from_pcm", this.handle, encodePcm(audio)));
    return call<string>("transcribe", source, encode(options), control).finally(() => native.close(source));
  }
}

/** One conversation's cache. Its calls take turns. */
export class Session extends SerialResource {
  /** An abort ends it early, with the text so far. */
  complete(request: schema.Request, signal?: AbortSignal): Promise<schema.Completion> {
    return this.ask("complete", request, { signal });
  }

  /** Gives the answer as it grows, and returns the whole of it. Leaving the loop stops it. */
  stream(request: schema.Request, signal?: AbortSignal): AsyncGenerator<string, schema.Completion> {
    return pieces((control) => this.ask("complete", request, control), String, signal);
  }

  /** As `stream`, but also gives reasoning, pieces of tool calls, log-probabilities and warnings. */
  events(request: schema.Request, signal?: AbortSignal): AsyncGenerator<schema.CompletionEvent, schema.Completion> {
    return pieces((control) => this.ask("complete_events", request, control), JSON.parse, signal);
  }

  /** Gives memory back. The next request just works. */
  async trim(options: { drop_cache?: boolean } = {}): Promise<void> {
    await this.ask("session_trim", options);
  }

  async save(path: string): Promise<void> {
    await this.ask("session_save", path);
  }

  async restore(path: string): Promise<void> {
    await this.ask("session_restore", path);
  }
}

/** Live captions of one source. Its calls take turns. */
export class Captioner extends SerialResource {
  /** Takes PCM; or mono samples, from -1 to 1, at 16 kHz. An abort loses what is not yet confirmed. */
  feed(audio: schema.Pcm | Float32Array, signal?: AbortSignal): Promise<schema.Caption> {
    return this.ask("stream_feed_pcm", encodePcm(audio), { signal });
  }

  /** Confirms all that is pending. */
  flush(signal?: AbortSignal): Promise<schema.Caption> {
    return this.ask("stream_flush", "", { signal });
  }
}

/** Documents in one SQLite file. Its calls take turns. */
export class Index extends SerialResource {
  /** Reads what has changed under the index's path. */
  sync(): Promise<schema.IndexChanges> {
    return this.ask("index_sync", {});
  }

  /** Each takes the place of any earlier one of its source. */
  add(documents: { source: string; text: string; date?: string }[]): Promise<schema.IndexChanges> {
    return this.ask("index_add", { documents });
  }

  delete(sources: string[]): Promise<schema.IndexChanges> {
    return this.ask("index_delete", { sources });
  }

  /** The chunks that match best, in that order. */
  async query(query: string, options: schema.QueryOptions = {}): Promise<schema.Chunk[]> {
    return (await this.ask<{ chunks: schema.Chunk[] }>("index_query", { query, ...options })).chunks;
  }
}
