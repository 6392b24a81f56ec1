// The TypeScript SDK, version 2.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

import { capabilities, elicit, identity, listRoots, sample } from "./answers.mjs";

export async function connect(url, revision) {
  const mode = revision < "2026" ? "legacy" : "auto";
  const client = new Client(identity, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler("sampling/createMessage", sample);
  client.setRequestHandler("elicitation/create", elicit);
  client.setRequestHandler("roots/list", listRoots);
  await client.connect(new StreamableHTTPClientTransport(url));
  if (client.getNegotiatedProtocolVersion() !== revision) {
    throw new Error(`settled on ${client.getNegotiatedProtocolVersion()}`);
  }

  return {
    list: () => client.listTools(),
    call: (params, options) => client.callTool(params, options),
    close: () => client.close(),
  };
}
