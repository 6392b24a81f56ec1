// Puts a TypeScript client under a Go test's control, one JSON line each way
// for each order.
//
//   node main.mjs v1|v2|mcp-remote <revision> <url>
import { createInterface } from "node:readline";

const [name, revision, url] = process.argv.slice(2);
const { connect } = await import(`./${name}.mjs`);
let client;
let progress;

const orders = {
  async connect() {
    client = await connect(new URL(url), revision);
    return {};
  },
  async list() {
    const { tools } = await client.list();
    return { tools: tools.map((tool) => tool.name) };
  },
  async call({ params }) {
    const { content, isError } = await client.call(params, { onprogress: () => progress++ });
    return { text: content[0]?.text, isError };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const order = JSON.parse(line);
  progress = 0;
  const outcome = await orders[order.verb](order).catch((error) => ({ thrown: error.message }));
  console.log(JSON.stringify({ ...outcome, progress }));
}
await client?.close();
