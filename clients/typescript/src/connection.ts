/** Sends requests to one server, repeats them where that is safe, and throws the errors that come back. */

import { Denied, errorOf, InvalidInput, type MemvouchError, Unavailable } from "./errors.js";
import { VERSION } from "./generated.js";
import { type Request, requestFor, type Result } from "./requests.js";

const TOKEN = /^mv_[\w-]{2,1400}_[0-9a-f]{64}$/;
const PAUSES_MS = [20, 200, 1000]; // Before each further attempt.
const LONGEST_RETRY_AFTER = 5;
const GATEWAY_FAILURES = [502, 503, 504];

interface Answer {
  status: number;
  headers: Headers;
  text: string;
}

/** A request got no answer. If it `wasSent`, the server may have carried it out. */
interface NoAnswer {
  cause: string;
  wasSent: boolean;
  hasTimedOut?: boolean;
}

export class Connection {
  readonly #token: string; // Private, so that neither `console.log` nor `JSON.stringify` shows it.
  #maxBodyBytes = Infinity;

  constructor(
    readonly address: string,
    token: string,
    private readonly timeoutMs: number,
  ) {
    if (!token) {
      throw new Denied(
        "token_required",
        `${address} needs a token. Make one on the server with \`memvouch token create\`, and pass it as the option ` +
          "token, or in MEMVOUCH_TOKEN.",
      );
    }
    // So that no other service's secret is sent, and no error of `fetch` quotes a bad header.
    if (!TOKEN.test(token)) {
      throw new Denied(
        "invalid_token",
        `The token for ${address} is not a memvouch token, which starts with mv_. Nothing was sent. Pass all that ` +
          "`memvouch token create` printed.",
      );
    }
    this.#token = token;
  }

  /** Checks the address, the token and the server's version. */
  async handshake(): Promise<Result<"service_about">> {
    const about = (await this.send(requestFor("service_about", {}))) as Result<"service_about"> | undefined;
    if (typeof about?.version !== "string") throw this.#notAServer("something else");
    if (about.version.split(".", 2).join() !== VERSION.split(".", 2).join()) {
      throw this.#otherVersion(`runs memvouch ${this.#withoutToken(about.version).slice(0, 40)}`);
    }
    if (!about.token) throw this.#notAServer("something else");
    this.#maxBodyBytes = about.max_body_bytes;
    return about;
  }

  /** Returns the answer's content. A request that was not carried out is always tried again. */
  async send(request: Request, headers: Record<string, string> = {}): Promise<unknown> {
    const body = request.body === undefined ? undefined : new TextEncoder().encode(request.body);
    if (body && body.length > this.#maxBodyBytes) {
      // The server would hang up halfway through it.
      throw new InvalidInput(
        "body_too_large",
        `The body is over ${this.#maxBodyBytes} bytes. Send it in parts, or raise server.max_body_bytes.`,
      );
    }
    let mayBeDone = false;
    for (let attempt = 0; ; attempt++) {
      const outcome = await this.#exchange(request, headers, body);
      let pause = PAUSES_MS[attempt];
      if ("cause" in outcome) {
        mayBeDone ||= outcome.wasSent && request.method !== "GET";
        if (pause === undefined || outcome.hasTimedOut || (outcome.wasSent && !request.mayRepeat)) {
          throw this.#noAnswer(outcome.cause, mayBeDone);
        }
      } else if (outcome.status === 429 && pause !== undefined) {
        pause = 1000 * Math.min(Number(outcome.headers.get("retry-after")) || 1, LONGEST_RETRY_AFTER);
      } else if (outcome.status === 200 || outcome.status === 204) {
        const content = parsed(outcome.text);
        if (outcome.status === 200 && !content) throw this.#notAServer("something else");
        return content;
      } else {
        const error = this.#refusal(outcome, request);
        if (!(mayBeDone && error instanceof Unavailable)) throw error;
        throw this.#noAnswer(`it was lost, and the next attempt met ${error.code}`, true);
      }
      await new Promise((resume) => setTimeout(resume, pause));
    }
  }

  async #exchange(request: Request, headers: Record<string, string>, body?: Uint8Array): Promise<Answer | NoAnswer> {
    try {
      const response = await fetch(this.address + request.target, {
        method: request.method,
        headers: { ...headers, Authorization: `Bearer ${this.#token}`, "Content-Type": "application/json" },
        body,
        redirect: "manual",
        signal: AbortSignal.timeout(this.timeoutMs),
      });
      const { status } = response;
      const text = await response.text();
      if (GATEWAY_FAILURES.includes(status) && response.headers.get("content-type") !== "application/problem+json") {
        return { cause: `a proxy answered ${status}`, wasSent: true };
      }
      return { status, headers: response.headers, text };
    } catch (error) {
      return this.#failure(error as Error);
    }
  }

  /** Explains a failure of `fetch`. It quotes only the code, since the rest can hold what the other side sent. */
  #failure(error: Error): NoAnswer {
    const { code = "", syscall, errors } = (error.cause ?? {}) as { code?: string; syscall?: string; errors?: Error[] };
    if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
      throw new InvalidInput(
        "untrusted_certificate",
        `The certificate of ${this.address} is not trusted (${code}). The token was not sent. Check the address or, ` +
          "for a private authority, set NODE_EXTRA_CA_CERTS to its certificate.",
      );
    }
    if (error.name === "TimeoutError" || code.endsWith("_TIMEOUT")) {
      return { cause: "it took too long", wasSent: code !== "UND_ERR_CONNECT_TIMEOUT", hasTimedOut: true };
    }
    if (code === "ERR_SSL_WRONG_VERSION_NUMBER") {
      return { cause: "TLS failed, as it does on a port that speaks plain HTTP", wasSent: false };
    }
    // Node gives `errors` once it has failed to connect to each of a name's addresses.
    const wasSent = !(errors || syscall === "connect" || syscall === "getaddrinfo");
    return { cause: `the connection ${wasSent ? "ended" : "failed"}${code && ` (${code})`}`, wasSent };
  }

  #refusal({ status, headers, text }: Answer, request: Request): MemvouchError {
    if (status >= 300 && status < 400) {
      const target = JSON.stringify(this.#withoutToken(headers.get("location") ?? "").slice(0, 200));
      return new InvalidInput(
        "redirected",
        `${this.address} redirects to ${target}, and a token never follows a redirect. Open the server at its own ` +
          "address.",
      );
    }
    const { code, detail } = parsed(text) ?? {};
    if (typeof code !== "string" || typeof detail !== "string") return this.#notAServer(`the status ${status}`);
    if (code === "no_such_route" || code === "wrong_method") {
      return this.#otherVersion(`has no ${request.route}, so it is older or the address has a wrong path`);
    }
    const message = status === 401 ? `${this.address}: ${detail}` : detail;
    return errorOf(status, this.#withoutToken(code), this.#withoutToken(message));
  }

  #noAnswer(cause: string, mayBeDone: boolean): Unavailable {
    if (mayBeDone) {
      return new Unavailable(
        "answer_lost",
        `No answer came from ${this.address}: ${cause}. The call may have been carried out. Check whether it was, ` +
          "unless it is safe to repeat.",
      );
    }
    return new Unavailable(
      "server_unreachable",
      `${this.address} cannot be reached: ${cause}. Nothing was changed. Check the address, and that the server is ` +
        "running.",
    );
  }

  #notAServer(answer: string): InvalidInput {
    return new InvalidInput(
      "not_a_server",
      `${this.address} answered with ${answer}, and not as \`memvouch serve\` does. Check the address, and the ` +
        "limits of any proxy on the way.",
    );
  }

  #otherVersion(sign: string): InvalidInput {
    return new InvalidInput(
      "server_version",
      `The server at ${this.address} ${sign}. This client is memvouch ${VERSION}: use the same release on both sides.`,
    );
  }

  #withoutToken(text: string): string {
    return text.replaceAll(this.#token, "[token]");
  }
}

function parsed(text: string): Record<string, unknown> | undefined {
  try {
    return Object(JSON.parse(text));
  } catch {
    return undefined;
  }
}
