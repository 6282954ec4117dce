// Makes the calls in the first argument, a JSON list, with the 1.x client, to
// the server that the other arguments start. It prints each result on a line.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [calls, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args }));

// The client throws on a result that does not fit the schema that it was listed with.
const { tools } = await client.listTools();
for (const call of JSON.parse(calls)) {
  if (!tools.find(tool => tool.name === call.name)?.outputSchema) throw new Error(`${call.name} is not listed with an outputSchema`);
  console.log(JSON.stringify(await client.callTool(call)));
}
await client.close();
