import { Runtime } from "nopal";

export async function answer(name: string, show: (text: string) => void) {
  const runtime = await Runtime.create();
  const session = await (await runtime.open(name)).session();
  const messages = [{ role: "user", content: "Why is the sky blue?" }];
  for await (const text of session.stream({ messages, max_tokens: 32 })) show(text);
}
