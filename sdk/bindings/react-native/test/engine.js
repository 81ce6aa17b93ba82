// For engine.cpp: sends every kind of value through the real module, both ways.
async function exercise(fixtures) {
  const pieces = [];
  const call = (name, target, input) =>
    new Promise((resolve) =>
      nopal.start(name, target, input, (status, value) => (status < 0 ? pieces.push(value) : resolve(value))),
    );
  const runtime = await call("runtime_create", null, '{"threads": 1}');
  const open = (kind) => call("model_open", runtime, `{}\n${fixtures}/${kind}.cact`);

  const session = await call("session_create", await open("language"), "{}");
  const share = nopal.share(session);
  nopal.close(session);
  nopal.cancel(session);
  const messages = [{ role: "user", content: "Why is the sky blue?" }];
  await call("complete", share, JSON.stringify({ messages, max_tokens: 32 }));
  const answer = pieces.filter((piece) => !piece.startsWith('{"type"')).join("");

  const embedding = [...new Float32Array(await call("embed", await open("embedding"), '{"texts": ["Un café 🌵"]}'))];
  const stream = await call("stream_create", await open("speech"), "{}");
  const pcm = new Uint8Array(3 + 16000);
  pcm.set([..."{}\n"].map((character) => character.charCodeAt(0)));
  const seconds = JSON.parse(await call("stream_feed_pcm", stream, pcm.buffer)).audio_time;
  return JSON.stringify({ answer, embedding, seconds, closed: await call("complete", session, "{}") });
}

exercise(fixtures).then(finish, finish);
