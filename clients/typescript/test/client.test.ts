/** These run in an empty folder, on the packed and installed package. Compiling them checks its types too. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { after, test } from "node:test";
import { inspect } from "node:util";

import { type Actor, Conflict, Denied, InvalidInput, type MemvouchError, NotFound, open, Unavailable } from "memvouch";

import { listen, proxy, serve } from "./servers.js";

const { url, token, stop } = await serve();
after(stop);
const store = await open(url, { token });

/** Checks an error's class and code, that its message has `named`, and that nothing in it has the token. */
function fails(call: Promise<unknown>, kind: typeof MemvouchError, code: string, named = "") {
  return assert.rejects(call, (error: MemvouchError) => {
    assert.deepEqual([error.constructor, error.code], [kind, code], error.message);
    assert.ok(error.message.includes(named), error.message);
    return !inspect(error, { depth: null, showHidden: true }).includes(token);
  });
}

async function textsOf(actor: Actor) {
  return (await actor.call("memories_list", {})).items.map((memory) => memory.text);
}

test("the manual's example runs", () => {
  const page = readFileSync(process.env.MANUAL!, "utf8");
  const example = page.match(/```ts\n(.*?)```/s)![1]!.replace("http://localhost:8765", url);
  const env = { ...process.env, MEMVOUCH_TOKEN: token };
  assert.match(execFileSync("node", ["--input-type=module", "--eval", example], { env, encoding: "utf8" }), /peanuts/);
});

test("it remembers, recalls and forgets, for each person apart", async () => {
  const [zoe, other] = [store.actor("Zoë, 100%/a"), store.actor("null")];
  const saved = await zoe.remember("The boiler is serviced in May", { key: "a/b?", metadata: { room: 1 }, ttl: "30d" });
  assert.equal(saved.receipt.actor.person_id, "Zoë, 100%/a");
  assert.deepEqual(
    (await zoe.recall("boiler")).hits.map((hit) => hit.memory_id),
    [saved.memory_id],
  );
  assert.match((await zoe.context("boiler", { max_tokens: 200 })).text, /serviced in May/);
  assert.equal((await zoe.call("memories_get_by_key", { key: "a/b?" })).memory_id, saved.memory_id);
  assert.equal((await zoe.call("memories_list", { where: { room: 2 } })).items.length, 0);
  assert.deepEqual((await other.recall("boiler")).hits, []);

  assert.equal((await zoe.forget({ where: { room: 1 }, dry_run: true })).count, 1);
  const { receipt } = await zoe.forget(saved.memory_id);
  assert.ok((await store.me.call("proof_check_receipt", { receipt: receipt! })).valid);
  assert.deepEqual(await textsOf(zoe), []);
});

test("a turn is shown its user's memories, and becomes history", async () => {
  const felix = store.agent("felix");
  const turn = await felix.turn({ user: "ben", text: "When is tea?" });
  await turn.remember("Tea is at five");
  assert.match((await turn.context()).text, /Tea is at five/);
  assert.equal(await turn.reply("At five."), "At five.");
  await turn.commit();
  const { items } = await felix.call("turns_get_recent_history", { user: "ben" });
  assert.deepEqual(
    items.map((past) => [past.text, past.response]),
    [["When is tea?", "At five."]],
  );
  await fails(turn.reply("At six."), Conflict, "turn_committed");
  await fails(felix.remember("Ben takes milk"), InvalidInput, "user_required");
});

test("the server's errors keep their class and code, and the types refuse the same mistakes", async () => {
  await fails(store.me.call("spaces_get", { id: "shared:none" }), NotFound, "space_not_found");
  // @ts-expect-error There is no such option.
  await fails(store.me.recall("tea", { limt: 3 }), InvalidInput, "invalid_request", "limt");
  // @ts-expect-error It needs the user.
  await fails(store.agent("felix").turn({ text: "Hello" }), InvalidInput, "invalid_request", "user");
  const { secret } = await store.me.call("tokens_create", { actor: "cy" });
  const narrow = await open(url, { token: secret });
  await narrow.actor("cy").remember("My own note");
  await fails(narrow.actor("ben").recall("tea"), Denied, "right_required");
  await fails(narrow.me.remember("x".repeat(9 * 2 ** 20)), InvalidInput, "body_too_large");
});

test("what JSON or a URL would alter is refused, so that no erasure is wider than was asked", async () => {
  const dee = store.actor("dee");
  await dee.remember("Keep this", { thread: "t", key: undefined });
  const missing = undefined as never;
  for (const what of [missing, { thread: "t", key: missing }, { where: { a: missing } }, { where: { a: NaN } }]) {
    await fails(dee.forget(what), InvalidInput, "invalid_request");
  }
  await fails(
    dee.remember("A note", { metadata: { seen: new Set([1]) } }),
    InvalidInput,
    "invalid_request",
    "metadata",
  );
  await fails(dee.call("memories_get_by_key", { key: ".." }), InvalidInput, "invalid_request", "key");
  assert.throws(() => store.actor(missing), { code: "not_text" });
  assert.deepEqual(await textsOf(dee), ["Keep this"]);
});

test("only what is safe is sent again", async (t) => {
  const { url: address, faults, requests } = await proxy(t, url);
  const eve = (await open(address, { token })).actor("eve");
  faults.push("drop", 502, 429);
  const saved = await eve.remember("Said once", { thread: "t" });
  faults.push("drop");
  assert.deepEqual(await textsOf(eve), ["Said once"]);
  faults.push(429, "drop");
  assert.equal((await eve.recall("once")).hits.length, 1);
  faults.push("drop");
  assert.match((await eve.context("once")).text, /Said once/);
  faults.push("drop");
  assert.equal((await eve.call("memories_forget_one", { memory_id: saved.memory_id, dry_run: true })).count, 1);

  requests.length = 0;
  faults.push("drop"); // A read that leaves a trace.
  await fails(eve.call("agent_lattice", {}), Unavailable, "server_unreachable", address);
  assert.equal(requests.length, 1);

  requests.length = 0;
  for (const call of [() => eve.call("tokens_create", { actor: "eve" }), () => eve.forget(saved.memory_id)]) {
    faults.push("drop");
    await fails(call(), Unavailable, "answer_lost", address);
  }
  assert.deepEqual(requests, ["POST /v1/tokens", "POST /v1/forget"]);
  faults.push("stall");
  await fails(open(address, { token, timeoutMs: 100 }), Unavailable, "server_unreachable", "too long");
});

test("a wrong address or token is named, and the token is not sent", async (t) => {
  const { url: address, requests } = await proxy(t, url);
  for (const wrong of ["localhost:8765", `${address}?token=${token}`, address.replace("//", `//me:${token}@`), token]) {
    await fails(open(wrong, { token }), InvalidInput, "invalid_location");
  }
  await fails(open(address, { token: "" }), Denied, "token_required", address);
  await fails(open(address, { token: `${token}\nX: y` }), Denied, "invalid_token", address);
  assert.deepEqual(requests, []);
  await fails(open(url, { token: token.replace(/.{64}$/, "0".repeat(64)) }), Denied, "invalid_token", url);
  await fails(open(`${url}/wrong`, { token }), InvalidInput, "server_version", "wrong path");
  await fails(open(url.replace("http", "https"), { token }), Unavailable, "server_unreachable", "plain HTTP");
  assert.ok(!inspect([store, store.me], { depth: null, showHidden: true }).includes(token));
});

test("a server that has gone changed nothing", async (t) => {
  const about = await (await fetch(`${url}/v1/about`, { headers: { Authorization: `Bearer ${token}` } })).text();
  const server = createServer((_, response) => response.setHeader("Connection", "close").end(about));
  const address = await listen(t, server);
  const gone = await open(address, { token });
  server.close();
  await fails(gone.me.forget({ thread: "t" }), Unavailable, "server_unreachable", address);
});

test("plain HTTP goes to another machine only if the caller says so", async (t) => {
  const sent = t.mock.method(globalThis, "fetch", async () => new Response("{}"));
  for (const host of ["memory.example", "127.0.0.1.example", "localhost.example"]) {
    await fails(open(`http://${host}`, { token }), InvalidInput, "insecure_address", host);
  }
  assert.equal(sent.mock.callCount(), 0);
  await fails(open("http://memory.example", { token, allowHttp: true }), InvalidInput, "not_a_server");
  assert.equal(sent.mock.callCount(), 1);
});

test("a redirect, another program, another version and an unknown certificate are each named", async (t) => {
  const reached = t.mock.fn();
  const elsewhere = await listen(t, reached);
  const redirecting = await listen(t, (_, response) =>
    response.writeHead(307, { Location: `${elsewhere}/${token}` }).end(),
  );
  await fails(open(redirecting, { token }), InvalidInput, "redirected", elsewhere);
  await fails(open(await listen(t, (_, response) => response.end("<html>")), { token }), InvalidInput, "not_a_server");
  const newer = await listen(t, (_, response) => response.end('{"version": "9.0.0"}'));
  await fails(open(newer, { token }), InvalidInput, "server_version", "9.0.0");

  const certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=other -keyout key -out cert";
  execFileSync("openssl", certify.split(" "), { stdio: "ignore" });
  const tls = await listen(
    t,
    createTlsServer({ key: readFileSync("key"), cert: readFileSync("cert") }, reached),
    "https",
  );
  await fails(open(tls, { token }), InvalidInput, "untrusted_certificate", tls);
  assert.equal(reached.mock.callCount(), 0);
});
