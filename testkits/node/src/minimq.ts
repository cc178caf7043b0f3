import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import process from 'node:process';
import { text } from 'node:stream/consumers';

import * as json from './json.js';
import type { Duration, Fault, Filter, Message, NewMessage, Seed, Wait } from './model.js';
import { MinimqError } from './model.js';
import { launch, type Server } from './server.js';

const ROUND_TRIPS_BEFORE_STOP = 3;

export interface StartOptions {
  /** Flags of `minimq up`, such as `['--brokers', '2']`. */
  flags?: string[];
  /** The API's bearer token. The default is `MINIMQ_TOKEN`. */
  token?: string;
}

/** A running cluster and its controls. */
export class Minimq {
  #status = { namesrv: '', grpc: '' };
  #server?: Server;
  readonly #token?: string;

  /** @param url The HTTP API. */
  private constructor(readonly url: string, token?: string) {
    this.#token = token;
  }

  /** Starts a cluster in memory and on free ports. */
  static async start({ flags = [], token = process.env.MINIMQ_TOKEN }: StartOptions = {}) {
    const server = await launch(flags, token);
    try {
      const cluster = await Minimq.connect(server.url, { token: server.token });
      cluster.#server = server;
      return cluster;
    } catch (error) {
      await server.stop();
      throw error;
    }
  }

  /** Attaches to a cluster that is running, such as that of `minimq run`. */
  static async connect(url: string, { token = process.env.MINIMQ_TOKEN } = {}): Promise<Minimq> {
    const cluster = new Minimq(url, token);
    cluster.#status = await cluster.request('GET', '/api/status');
    return cluster;
  }

  /** Stops the cluster, if this object started it. */
  async stop(): Promise<void> {
    if (!this.#server) return;
    // The SDK's shutdown() returns before its telemetry stream has ended, and throws an uncaught
    // error if the server goes first. The server answers in order, so these let that stream end.
    for (let turn = 0; turn < ROUND_TRIPS_BEFORE_STOP; turn++) {
      await this.request('GET', '/healthz').catch(() => {});
    }
    await this.#server.stop();
  }

  /** For Remoting clients. */
  get namesrvAddr(): string {
    return this.#status.namesrv;
  }

  /** For the 5.x SDKs, as `endpoints`. */
  get grpcAddr(): string {
    return this.#status.grpc;
  }

  /** Creates these, and adds them to the state that `reset` returns to. */
  async seed(seed: Seed): Promise<void> {
    await this.request('POST', '/api/seed', json.seed(seed));
  }

  /** Returns to the seeded state. Clients stay connected. */
  async reset(): Promise<void> {
    await this.request('POST', '/api/reset');
  }

  async send(message: NewMessage): Promise<Message> {
    return json.message(await this.request('POST', '/api/messages', json.newMessage(message)));
  }

  /** Reads without consuming, oldest first. */
  messages(filter: Filter = {}): Promise<Message[]> {
    return this.#read('/api/messages', filter);
  }

  deadLetters(filter: Filter = {}): Promise<Message[]> {
    return this.#read('/api/dead-letters', filter);
  }

  /** Gives the messages that met the condition. A timeout reports the nearest misses. */
  wait(wait: Wait): Promise<Message[]> {
    return this.#outcome('/api/wait', json.wait(wait));
  }

  /** Skips time: delays, retries and transaction checks fire in order. */
  async advance(by: Duration): Promise<void> {
    await this.request('POST', '/api/clock/advance', { by: json.duration(by) });
  }

  /** Like `wait`, but skips from deadline to deadline meanwhile. */
  advanceUntil(wait: Wait): Promise<Message[]> {
    return this.#outcome('/api/clock/advance', { until: json.wait(wait) });
  }

  /** Makes clients' requests fail. */
  async inject(fault: Fault): Promise<void> {
    await this.request('POST', '/api/faults', { ...fault, delay: json.duration(fault.delay) });
  }

  async clearFaults(): Promise<void> {
    await this.request('DELETE', '/api/faults');
  }

  async stopBroker(name: string): Promise<void> {
    await this.request('POST', `/api/brokers/${encodeURIComponent(name)}/stop`);
  }

  async startBroker(name: string): Promise<void> {
    await this.request('POST', `/api/brokers/${encodeURIComponent(name)}/start`);
  }

  /** What has happened since the last reset, or why that is not known. */
  report(): Promise<string> {
    return this.request<string>('GET', '/api/report').catch(String);
  }

  /** Calls any route of the HTTP API, and gives its JSON or text. */
  async request<T = unknown>(method: string, path: string, body?: object): Promise<T> {
    const headers: Record<string, string> = { 'content-type': 'application/json' };
    if (this.#token) headers.authorization = `Bearer ${this.#token}`;
    let response: IncomingMessage;
    let content: string;
    try {
      // Not `fetch`, which tests often replace, and which gives up on a long wait.
      const call = request(new URL(path, this.url), { method, headers, agent: false });
      [response] = await once(call.end(JSON.stringify(body)), 'response');
      content = await text(response);
    } catch (cause) {
      throw new MinimqError('connection', `no answer from ${this.url}: ${cause}`, { cause });
    }
    const answer = response.headers['content-type']?.includes('json') ? JSON.parse(content) : content;
    if (Number(response.statusCode) < 400) return answer;
    const unexpected = `${this.url} answered ${response.statusCode}: ${content}`;
    throw new MinimqError(answer.kind ?? 'connection', answer.error ?? unexpected);
  }

  async #outcome(path: string, body: object): Promise<Message[]> {
    const { messages } = await this.request<{ messages: object[] }>('POST', path, body);
    return messages.map(json.message);
  }

  async #read(path: string, filter: Filter): Promise<Message[]> {
    const query = new URLSearchParams(Object.entries(filter).filter(([, it]) => it !== undefined));
    const newestFirst: Message[] = [];
    for (;;) {
      const page: { items: object[]; next: string | null } =
        await this.request('GET', `${path}?${query}`);
      newestFirst.push(...page.items.map(json.message));
      if (page.next === null) return newestFirst.reverse();
      query.set('cursor', page.next);
    }
  }
}
