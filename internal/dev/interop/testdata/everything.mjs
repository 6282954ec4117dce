// Drives server-everything, started by the command in the arguments, with the
// 1.x client. It prints each answer, and all that the server asks, one to a line.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const print = (label, value) => console.log(label, JSON.stringify(value));
const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, { capabilities: { sampling: {}, elicitation: {}, roots: {}, tasks: {} } });
client.setRequestHandler(types.CreateMessageRequestSchema, ({ params }) => {
  print("sampling", params);
  return { role: "assistant", model: "none", content: { type: "text", text: "a sampled reply" } };
});
client.setRequestHandler(types.ElicitRequestSchema, ({ params }) => {
  print("elicitation", [params.message, params.requestedSchema]);
  return { action: "accept", content: { name: "an elicited name", interpretation: "snake" } };
});
client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots: [{ uri: "file:///root", name: "a root" }] }));
// The client's own onprogress misses a notification that comes in one read with the reply.
client.setNotificationHandler(types.ProgressNotificationSchema, ({ params }) => print("progress", params));

await client.connect(new StdioClientTransport({ command, args }));
print("server", [client.getServerVersion(), client.getServerCapabilities(), client.getInstructions()]);
print("ping", await client.ping());
print("tools", await client.listTools());
for (const [name, input] of Object.entries({
  "echo": { message: "é 😀 \ud800" },
  "get-sum": { a: 1, b: "not a number" },
  "get-annotated-message": { messageType: "error", includeImage: true },
  "get-structured-content": { location: "Chicago" },
  "get-resource-links": { count: 2 },
  "get-roots-list": {},
  "trigger-sampling-request": { prompt: "say something" },
  "trigger-elicitation-request": {},
  "trigger-long-running-operation": { duration: 0.1, steps: 3 },
  "no-such-tool": {},
})) {
  print(name, await client.callTool({ name, arguments: input, _meta: { progressToken: name } }));
}

const research = { name: "simulate-research-query", arguments: { topic: "python", ambiguous: true } };
for await (const step of client.experimental.tasks.callToolStream(research, undefined, { task: {} })) {
  if (step.type === "error") throw step.error;
  if (step.type !== "taskStatus") print(step.type, step.result?.content ?? step.task.status); // ids and times differ
}

const { resources } = await client.listResources();
print("resources", resources);
print("templates", await client.listResourceTemplates());
print("read", await client.readResource({ uri: resources[0].uri }));
print("subscribe", await client.subscribeResource({ uri: resources[0].uri }));
print("prompts", await client.listPrompts());
print("prompt", await client.getPrompt({ name: "simple-prompt" }));
await client.close();
