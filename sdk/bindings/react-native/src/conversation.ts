import type { Session } from "./resources";
import type { Completion, Message, Request } from "./schema";

export interface Tool {
  name: string;
  description?: string;
  /** The JSON Schema of the argument of `run`. */
  parameters: Record<string, unknown>;
  /** Returns what the model is to read. */
  run(values: Record<string, unknown>): string | Promise<string>;
}

/** If `onText` throws, the answer is stopped, so that the session's next call does not wait for it. */
async function drain(stream: AsyncGenerator<string, Completion>, onText?: (text: string) => void): Promise<Completion> {
  try {
    let piece = await stream.next();
    for (; !piece.done; piece = await stream.next()) onText?.(piece.value);
    return piece.value;
  } finally {
    await stream.return(undefined as never);
  }
}

/** A chat that keeps its `messages`, and runs the tools that the model calls. */
export class Conversation {
  messages: Message[] = [];

  /** After `maxTurns` turns of calls, the model must answer in words. A `tool_choice` holds for the first turn. */
  constructor(
    private readonly session: Session,
    private readonly tools: Tool[] = [],
    private readonly options: Omit<Request, "tools"> = {},
    private readonly maxTurns = 5,
  ) {}

  /** Returns the last completion. If anything throws, the messages stay as they were. */
  async ask(question: string, onText?: (text: string) => void, signal?: AbortSignal): Promise<Completion> {
    const messages: Message[] = [...this.messages, { role: "user", content: question }];
    const request: Request = { ...this.options, messages, tools: this.tools.map(({ run: _, ...rest }) => rest) };
    for (let turn = 0; ; turn++) {
      if (turn >= this.maxTurns) request.tool_choice = "none";
      const completion = await drain(this.session.stream(request, signal), onText);
      const { response: content, function_calls: calls } = completion;
      if (calls.length === 0) {
        this.messages = [...messages, { role: "assistant", content }];
        return completion;
      }
      messages.push({ role: "assistant", content, tool_calls: calls });
      for (const call of calls) {
        for (const tool of this.tools.filter(({ name }) => name === call.name)) {
          messages.push({ role: "tool", content: await tool.run(call.arguments) });
        }
      }
      request.tool_choice = "auto";
    }
  }
}
