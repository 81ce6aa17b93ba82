// tests/sdk/bindings/conftest.py fills the folder NOPAL_FIXTURES with models, and with what the command makes of them.
import assert from "node:assert/strict";
import { copyFileSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Conversation, type Event, imagePart, pixelsPart, Runtime, recordingPart, type Tool } from "nopal";
import { answer } from "../example";

const fixture = (name: string) => `${process.env.NOPAL_FIXTURES}/${name}`;
const text = (name: string) => readFileSync(fixture(name), "utf8");
const floats = (name: string) => new Float32Array(new Uint8Array(readFileSync(fixture(name))).buffer);
const open = async (kind: string, options = {}) =>
  (await Runtime.create({ threads: 1 })).open(fixture(`${kind}.cact`), options);
const endless = { prompt: "1, 2, 3, 4, 5, 6,", max_tokens: 2000 };

test("the example streams the command's answer", async () => {
  const pieces: string[] = [];
  await answer(fixture("language.cact"), (piece) => pieces.push(piece));
  assert(pieces.length > 1);
  assert.equal(pieces.join(""), text("answer.txt"));
});

test("a session calls tools, and is saved", async () => {
  const model = await open("language");
  const [first, second] = [await model.session(), await model.session()];
  model.close();
  const messages = [{ role: "user", content: "Go" }];
  const tools = [{ name: "f", parameters: { properties: { z: { const: "é🌵" } }, required: ["z"] } }];
  const request = { messages, tools, tool_choice: "required", max_tokens: 40 } as const;
  assert.deepEqual((await first.complete(request)).function_calls[0]?.arguments, { z: "é🌵" });
  let streamed = "";
  for await (const event of first.events(request)) if (event.type === "tool_call") streamed += event.arguments;
  assert.equal(streamed, '{"z": "é🌵"}');

  await first.save(fixture("node.state"));
  await second.restore(fixture("node.state"));
  assert((await second.complete({ ...request })).cached_tokens > 0);
  await second.trim({ drop_cache: true });
  assert.equal((await second.complete({ messages, max_tokens: 1 })).cached_tokens, 0);
});

test("each way of cancelling leaves the session usable", async () => {
  const session = await (await open("language")).session();
  for await (const _ of session.stream(endless)) break;
  assert.equal((await session.complete(endless, AbortSignal.abort())).finish_reason, "cancelled");

  const stream = session.stream(endless, AbortSignal.timeout(200));
  let step = await stream.next();
  while (!step.done) step = await stream.next();
  assert.equal(step.value.finish_reason, "cancelled");

  const last = session.complete({ ...endless, max_tokens: 1 });
  session.close();
  assert.equal((await last).finish_reason, "length");
});

test("errors have a status and a cause", async () => {
  await assert.rejects(open("absent🌵"), { name: "NopalError", status: "not_found", message: /absent🌵/ });
  await assert.rejects(open("language.cact\0"), { status: "invalid_argument" });
  const session = await (await open("language", { context: 4 })).session();
  await assert.rejects(session.stream(endless).next(), { status: "too_long" });
  session.close();
  await assert.rejects(session.complete(endless), { status: "invalid_argument", message: /closed/ });
});

test("a model is unmapped when it is closed or collected", async () => {
  const isMapped = () => readFileSync("/proc/self/maps", "utf8").includes("node.cact");
  copyFileSync(fixture("embedding.cact"), fixture("node.cact"));
  const model = await open("node");
  assert(isMapped());
  model.close();
  assert(!isMapped());

  await open("node").then(() => assert(isMapped()));
  for (let tries = 0; isMapped() && tries < 50; tries++) await setTimeout(100, global.gc?.());
  assert(!isMapped());
});

test("speech is transcribed and captioned", async () => {
  const [model, samples] = [await open("speech"), floats("speech.f32")];
  const transcript = await model.transcribe(fixture("speech.flac"), { word_timestamps: true });
  assert.equal(transcript.text, text("transcript.txt"));
  assert.equal(transcript.segments[0]?.words?.[1]?.text, " began");
  const subtitles = await (await Runtime.create()).formatTranscript(transcript.segments, { format: "srt" });
  assert.match(subtitles.text, /^1\n00:00:/);
  assert.equal((await model.segments(samples).next()).value?.text, transcript.segments[0]?.text);

  const captioner = await model.captioner({ step: 15 });
  const calls = [captioner.feed(samples.subarray(0, 9)), captioner.feed(samples.subarray(9)), captioner.flush()];
  samples.fill(0);
  assert.match((await Promise.all(calls)).map((caption) => caption.confirmed).join(""), /confused complaint/);
});

test("texts are embedded and found", async () => {
  const events: Event[] = [];
  const runtime = await Runtime.create({ threads: 1 }, (event) => events.push(event));
  const model = await runtime.open(fixture("embedding.cact"));
  runtime.close();
  assert.deepEqual((await model.embed(["Hi", "Un café 🌵"]))[1], floats("embedding.f32"));
  assert.equal((await model.embed(["Hi ".repeat(999)], { truncate: true })).length, 1);

  const index = await model.index({ path: fixture("transcript.txt"), file: fixture("node.sqlite") });
  assert.equal((await index.sync()).total_chunks, 1);
  assert.equal((await index.add([{ source: "pets", text: "The cat sleeps all day." }])).updated, 1);
  assert.equal((await index.query("kitten", { top: 1 }))[0]?.source, "pets");
  assert.equal((await index.query("kitten", { sources: ["*.txt"] })).length, 1);
  assert.equal((await index.delete(["pets"])).removed, 1);
  assert(events.some((event) => event.type === "progress" && event.stage === "embedding" && event.done === 2));
});

test("a conversation runs its tools", async () => {
  const parameters = { properties: { z: { const: 7 } }, required: ["z"] };
  const tool: Tool = { name: "f", parameters, run: ({ z }) => `z${z}` };
  const session = await (await open("language")).session();
  const chat = new Conversation(session, [tool], { max_tokens: 40, temperature: 0, tool_choice: "required" }, 1);
  const { response } = await chat.ask("Call f");
  assert.deepEqual(chat.messages.slice(2), [
    { role: "tool", content: "z7" },
    { role: "assistant", content: response },
  ]);
});

test("an app feeds PCM and pixels", async () => {
  const bytes = (name: string) => readFileSync(fixture(name));
  const [speech, pcm] = [await open("speech"), { data: bytes("speech.pcm"), sample_rate: 48000, channels: 2 }];
  assert.match((await speech.transcribe(pcm)).text, /confused complaint/);
  const captioner = await speech.captioner();
  await assert.rejects(captioner.feed(pcm, AbortSignal.abort()), /cancelled/);
  assert.equal(Math.round((await captioner.flush()).audio_time), 5);

  const model = await open("vision");
  const ask = async (image: Record<string, unknown>) => {
    const messages = [{ role: "user", content: [image, { type: "text", text: "What?" }] }];
    return (await (await model.session()).complete({ messages, max_tokens: 4, temperature: 0 })).confidence;
  };
  const pixels = pixelsPart(bytes("picture.rgb"), { format: "rgb", width: 20, height: 10, rotation: 90 });
  assert.equal((await ask(imagePart(bytes("picture.png")))) ?? "none", await ask(pixels));
  await assert.rejects(ask(recordingPart({ data: new Int16Array(3), channels: 2 })), /6 bytes/);
});

test("a model and its backends are described", async () => {
  assert((await (await Runtime.create()).backends()).some(({ name, available }) => name === "reference" && available));
  const model = await open("language");
  assert.deepEqual(await model.tokenize("Hello world"), [19556, 905]);
  assert.deepEqual([(await model.inspect()).family, (await model.plan()).decode.length], ["llama", 32]);
});

test("a runtime is trimmed", async () => {
  const [runtime, request] = [await Runtime.create({ threads: 1 }), { ...endless, max_tokens: 1 }];
  const session = await (await runtime.open(fixture("language.cact"))).session();
  await session.complete(request);
  await runtime.trim({ drop_cache: true });
  assert.equal((await session.complete(request)).cached_tokens, 0);
});

test("the cloud is reached through the app's fetch", async () => {
  const events: Event[] = [];
  const runtime = await Runtime.create({ config: fixture("cloud.toml") }, (event) => events.push(event));
  const session = await (await runtime.open(fixture("vision.cact"))).session();
  const request = { messages: [{ role: "user", content: "¿Sí?" }] };
  await runtime.setCloudKey("secret");

  let attempts = 0;
  await runtime.sendThrough((url, options) => (++attempts === 1 ? Promise.reject(new Error()) : fetch(url, options)));
  assert.deepEqual([(await session.complete(request)).response, attempts], ["Él dijo: sí.", 2]);

  // As React Native's own, which has no stream.
  await runtime.sendThrough(async (url, options) =>
    Object.defineProperty(await fetch(url, options), "body", { value: undefined }),
  );
  assert.equal((await session.complete(request)).response, "Él dijo: sí.");

  const stop = new AbortController();
  const aborted = new Promise((resolve) => {
    void runtime.sendThrough((_, options) => {
      stop.abort();
      options?.signal?.addEventListener("abort", resolve);
      return new Promise(() => {});
    });
  });
  assert.equal((await session.complete(request, stop.signal)).finish_reason, "cancelled");
  await aborted;
  assert(!JSON.stringify(events).includes("secret"));
});
