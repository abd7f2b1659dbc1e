/** Turns an operation's arguments into a request. What JSON or a URL would silently alter is refused. */

import { InvalidInput } from "./errors.js";
import { ROUTES, type operations } from "./generated.js";

/** The `operationId` of a route in the server's OpenAPI document. */
export type OperationId = keyof typeof ROUTES;

type Present<T> = [NonNullable<T>] extends [never] ? unknown : NonNullable<T>;
type Json<T> = T extends { content: { "application/json": infer Content } } ? Content : never;

/** An operation's arguments, whether they go in the path, the query or the body. */
export type Arguments<Id extends OperationId> = Present<operations[Id]["parameters"]["path"]> &
  Present<operations[Id]["parameters"]["query"]> &
  Present<Json<operations[Id]["requestBody"]>>;

/** An operation's answer. */
export type Result<Id extends OperationId> = operations[Id]["responses"] extends { 200: infer Done }
  ? Json<Done>
  : void;

interface Route {
  method: string;
  path: string;
  mayRepeat: boolean;
  mayRepeatDryRun?: boolean;
  /** The argument that makes a write happen once. */
  key?: string;
}

export interface Request {
  method: string;
  route: string;
  target: string;
  body?: string;
  /** Whether it may be sent again after it was perhaps carried out, because nobody could tell. */
  mayRepeat: boolean;
}

export function requestFor(id: OperationId, given: object): Request {
  if (!Object.hasOwn(ROUTES, id)) {
    throw new InvalidInput("invalid_request", "There is no such operation. Pass an operationId from /openapi.json.");
  }
  const { method, path, mayRepeat, mayRepeatDryRun = mayRepeat, key }: Route = ROUTES[id];
  const fields: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(given)) {
    // Leaving a filter out of an erasure would widen it.
    if (value !== undefined || id.includes("forget")) fields[name] = asJson(value, name);
  }
  if (key) fields[key] ??= crypto.randomUUID(); // So that the write may be sent again.

  const filled = path.replace(/{(\w+)}/g, (_, name: string) => {
    const value = fields[name];
    delete fields[name];
    return segment(value, name);
  });
  const request = {
    method,
    route: `${method} ${path}`,
    target: filled,
    mayRepeat: fields.dry_run === true ? mayRepeatDryRun : mayRepeat,
  };
  if (method !== "GET" && method !== "DELETE") return { ...request, body: JSON.stringify(fields) };
  const pairs = Object.entries(fields).flatMap(([name, value]) =>
    inQuery(value).map((text) => `${encoded(name, name)}=${encoded(text, name)}`),
  );
  return { ...request, target: pairs.length ? `${filled}?${pairs.join("&")}` : filled };
}

/** Percent-encodes a text for a URL or a header. */
export function encoded(text: string, name: string): string {
  try {
    return encodeURIComponent(text);
  } catch {
    throw new InvalidInput("invalid_unicode", `${name} has half of a surrogate pair. Pass whole characters.`);
  }
}

function segment(value: unknown, name: string): string {
  // `fetch` takes "." and ".." for steps in the path, however they are encoded, and would reach another route.
  if (typeof value !== "string" || /^\.{0,2}$/.test(value)) {
    throw new InvalidInput("invalid_request", `${name} must be a text other than "", "." and "..". Pass one.`);
  }
  return encoded(value, name);
}

function inQuery(value: unknown): string[] {
  if (value === null) return [];
  if (Array.isArray(value)) return value.length ? value.map(String) : [""];
  return [typeof value === "object" ? JSON.stringify(value) : String(value)];
}

/** Returns a value as plain JSON data. `{where: {user: undefined}}` is refused, since it would match everything. */
function asJson(value: unknown, name: string): unknown {
  try {
    const text = JSON.stringify(value, function (this: Record<string, unknown>, key, part: unknown) {
      if (!isJson(part) || (part === null && this[key] !== null)) throw new TypeError(); // An invalid Date gives null.
      return part;
    });
    return JSON.parse(text);
  } catch {
    throw new InvalidInput(
      "invalid_request",
      `${name} is or holds what JSON cannot carry, such as undefined, NaN, a Map or itself. Pass plain data.`,
    );
  }
}

function isJson(value: unknown): boolean {
  if (typeof value !== "object")
    return typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
  return value === null || Array.isArray(value) || Object.prototype.toString.call(value) === "[object Object]";
}
