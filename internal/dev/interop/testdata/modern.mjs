// Drives go-sdk's conformance server, started by the command in the arguments,
// with the 2.x client in the 2026-07-28 era. It prints each answer on a line.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const print = (label, value) => console.log(label, JSON.stringify(value));
const [command, ...args] = process.argv.slice(2);
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { sampling: {}, elicitation: {}, roots: {} }, versionNegotiation: { mode: { pin: "2026-07-28" } } },
);
client.setRequestHandler("sampling/createMessage", () => ({ role: "assistant", model: "none", content: { type: "text", text: "a sampled reply" } }));
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "an elicited name", color: "green", ok: true } }));
client.setRequestHandler("roots/list", () => ({ roots: [{ uri: "file:///root" }] }));
const changed = new Promise(resolve => client.setNotificationHandler("notifications/tools/list_changed", resolve));

await client.connect(new StdioClientTransport({ command, args }));
print("server", [client.getNegotiatedProtocolVersion(), client.getServerCapabilities()]);
const subscription = await client.listen({ toolsListChanged: true, resourceSubscriptions: ["test://watched-resource"] });
const list = await client.listTools();
print("tools", list);
for (const { name } of list.tools) {
  print(name, await client.callTool({ name, arguments: {} }).catch(error => error.message));
}
print("changed", (await changed).method);
print("read", await client.readResource({ uri: "test://static-text" }));
print("prompt", await client.getPrompt({ name: "test_input_required_result_prompt" }));
await subscription.close();
await client.close();
