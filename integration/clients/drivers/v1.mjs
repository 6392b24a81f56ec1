// The TypeScript SDK, version 1.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { InMemoryTaskStore, takeResult } from "@modelcontextprotocol/sdk/experimental/tasks";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";

import { capabilities, elicit, identity, listRoots, sample } from "./answers.mjs";

export const connect = (url) => connectOver(new StreamableHTTPClientTransport(url));

// connectOver declares tasks too, without which server-everything keeps some tools back.
export async function connectOver(transport) {
  const tasks = { requests: { sampling: { createMessage: {} }, elicitation: { create: {} } } };
  const client = new Client(identity, { capabilities: { ...capabilities, tasks }, taskStore: new InMemoryTaskStore() });
  client.setRequestHandler(CreateMessageRequestSchema, asTaskIfAsked(sample));
  client.setRequestHandler(ElicitRequestSchema, asTaskIfAsked(elicit));
  client.setRequestHandler(ListRootsRequestSchema, listRoots);
  await client.connect(transport);

  return {
    list: () => client.listTools(),
    call: (params, options) =>
      client.isToolTask(params.name)
        ? takeResult(client.experimental.tasks.callToolStream(params, undefined, options))
        : client.callTool(params, undefined, options),
    close: () => client.close(),
  };
}

const asTaskIfAsked = (answer) => async (request, { taskStore }) => {
  if (!request.params.task) {
    return answer(request);
  }
  const task = { ...(await taskStore.createTask({})) };
  await taskStore.storeTaskResult(task.taskId, "completed", answer(request));
  return { task };
};
