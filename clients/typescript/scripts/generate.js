// Writes src/generated.ts from the OpenAPI document of the memvouch that $PYTHON has. Every build does, so the types
// cannot fall behind the server.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import openapiTS, { astToString } from "openapi-typescript";

const printed = execFileSync(process.env.PYTHON ?? "python3", ["../../tools/openapi.py"], { maxBuffer: 2 ** 26 });
const document = JSON.parse(printed);
const { version } = JSON.parse(readFileSync("package.json"));
if (version !== document.info.version) {
  throw new Error(`package.json has version ${version}, and memvouch ${document.info.version}. Make them the same.`);
}

/** Removes the defaults from a request's schemas, since the generator makes a field that has one required. */
function makeOptional(node, seen = new Set()) {
  if (node === null || typeof node !== "object" || seen.has(node)) return;
  seen.add(node);
  for (const field of Object.values(node.properties ?? {})) delete field.default;
  const named = node.$ref && document.components.schemas[node.$ref.split("/").pop()];
  for (const child of [named, ...Object.values(node)]) makeOptional(child, seen);
}

const routes = {};
for (const [path, methods] of Object.entries(document.paths)) {
  for (const [method, operation] of Object.entries(methods)) {
    makeOptional(operation.requestBody);
    // The client writes an object in a query as JSON, so its type is the object's and not a text.
    for (const parameter of operation.parameters ?? [])
      parameter.schema ??= parameter.content?.["application/json"].schema;
    const answersJson = operation.responses[204] ?? operation.responses[200].content["application/json"];
    if (path.startsWith("/v1/") && answersJson) {
      const { "x-may-resend": mayRepeat, "x-idempotency-argument": key } = operation;
      const mayRepeatDryRun = operation["x-may-resend-dry-run"];
      routes[operation.operationId] = { method: method.toUpperCase(), path, mayRepeat, mayRepeatDryRun, key };
    }
  }
}

const types = astToString(await openapiTS(document, { emptyObjectsUnknown: true }));
writeFileSync(
  "src/generated.ts",
  `${types}
export const VERSION = ${JSON.stringify(version)};
export const ROUTES = ${JSON.stringify(routes, null, 2)} as const;
`,
);
