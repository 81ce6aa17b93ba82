// Sends the requests that a runtime relays. The policy, retries and wire format stay the library's.
import { call } from "./native";
import { withLine } from "./resource";

interface Relayed {
  type: string;
  id: number;
  url: string;
  headers: Record<string, string>;
  body: string;
}

export class CloudRelay {
  fetcher: typeof fetch | undefined;
  private readonly stops = new Map<number, AbortController>();

  /** Whether the event was one of its own. */
  take(event: Relayed): boolean {
    if (event.type === "cloud_request") void this.send(event);
    if (event.type === "cloud_request_end") this.stops.get(event.id)?.abort();
    return event.type.startsWith("cloud_request");
  }

  private async send({ id, url, headers, body }: Relayed): Promise<void> {
    const pass = (piece: object, bytes: Uint8Array = new Uint8Array()) =>
      call("relay_cloud_reply", null, withLine({ id, ...piece }, bytes));
    const stop = new AbortController();
    this.stops.set(id, stop);
    try {
      const bytes = Uint8Array.from(atob(body), (character) => character.charCodeAt(0));
      const options = { method: "POST", headers, body: bytes, redirect: "manual", signal: stop.signal } as const;
      const response = await (this.fetcher ?? fetch)(url, options);
      const { status } = response;
      const lines: string[] = [];
      response.headers.forEach((value, name) => void lines.push(`${name}: ${value}`));
      await pass({ status, headers: lines.join("\n") });
      // React Native's own fetch has no stream, and gives the body whole.
      const reader = response.body?.getReader();
      if (!reader) await pass({ status }, new Uint8Array(await response.arrayBuffer()));
      for (let next = await reader?.read(); next?.value; next = await reader?.read())
        await pass({ status }, next.value);
      await pass({ end: true });
    } catch (error) {
      // Its message could quote a header, which may hold the key. If the request is over, nobody wants to hear.
      await pass({ error: error instanceof Error ? error.name : "an exception" }).catch(() => {});
    } finally {
      stop.abort();
      this.stops.delete(id);
    }
  }
}
