// Takes the steps in the first argument, a JSON list, with the 1.x client, to
// the server that the other arguments start. It prints a line for each:
//
//   {"roots": [...]}            gives the server these folders, and waits until it has them
//   {"name", "arguments"}       calls a tool; with "task": true, as a task
//   {"read": URI}               reads a resource
//
// If the first step gives roots, the client declares that it has them.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import * as types from "@modelcontextprotocol/sdk/types.js";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const [list, command, ...args] = process.argv.slice(2);
const steps = JSON.parse(list);
let roots = steps[0].roots;
const capabilities = { tasks: {}, elicitation: { url: {} }, ...(roots && { roots: { listChanged: true } }) };
const client = new Client({ name: "test", version: "1" }, { capabilities });
if (roots) client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots: roots.map(root => ({ uri: pathToFileURL(root).href })) }));
let opened;
client.setRequestHandler(types.ElicitRequestSchema, ({ params }) => {
  opened = params.url;
  return { action: "accept" };
});

// The filesystem server says on stderr when it has dealt with new roots.
const transport = new StdioClientTransport({ command, args, stderr: "pipe" });
let dealtWith;
const nextRoots = () => new Promise(resolve => { dealtWith = resolve; });
createInterface({ input: transport.stderr }).on("line", line => {
  console.error(line);
  if (/^(Updated allowed directories|No valid root)/.test(line)) dealtWith();
});
const firstRoots = nextRoots();
await client.connect(transport);

async function take(step) {
  if (step === steps[0] && roots) return firstRoots;
  if (step.roots) {
    roots = step.roots;
    return Promise.all([nextRoots(), client.sendRootsListChanged()]);
  }
  if (step.read) return client.readResource({ uri: step.read });
  await client.listTools();
  const call = { name: step.name, arguments: step.arguments };
  if (!step.task) return { ...(await client.callTool(call)), opened };
  for await (const message of client.experimental.tasks.callToolStream(call, undefined, { task: {} })) {
    if (message.type === "error") throw message.error;
    if (message.type === "result") return message.result;
  }
}

for (const step of steps) {
  console.log(JSON.stringify(await take(step).catch(error => ({ thrown: error.message, data: error.data })) ?? null));
}
await client.close();
