// mcp-remote, started as a desktop host starts it: over standard input and output.
import { fileURLToPath } from "node:url";

import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { connectOver } from "./v1.mjs";

const proxy = fileURLToPath(new URL("../node_modules/mcp-remote/dist/proxy.js", import.meta.url));

export function connect(url, revision) {
  const protocol = revision < "2026" ? [] : ["--protocol", "auto"];
  return connectOver(new StdioClientTransport({ command: process.execPath, args: [proxy, url.href, ...protocol] }));
}
