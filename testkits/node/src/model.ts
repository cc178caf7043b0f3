// What the controls take and give. The names are those of the HTTP API, in camel case.

/** Text such as `'2h'`, or milliseconds. */
export type Duration = string | number;

export class MinimqError extends Error {
  override readonly name = 'MinimqError';

  /** @param kind The API's, such as `invalid` or `timeout`, or else `start` or `connection`. */
  constructor(readonly kind: string, message: string, options?: ErrorOptions) {
    super(message, options);
  }
}

export interface Topic {
  name: string;
  queues?: number;
  type?: 'normal' | 'fifo' | 'delay' | 'transaction' | 'priority' | 'lite' | 'mixed';
  readable?: boolean;
  writable?: boolean;
  brokers?: string[];
}

export interface Group {
  name: string;
  fifo?: boolean;
  maxRetries?: number;
  enabled?: boolean;
}

export interface NewMessage {
  topic: string;
  body: string | Uint8Array;
  tag?: string;
  keys?: string[];
  properties?: Record<string, string>;
  delay?: Duration;
  messageGroup?: string;
  broker?: string;
  queue?: number;
}

export interface Seed {
  topics?: (string | Topic)[];
  groups?: (string | Group)[];
  messages?: NewMessage[];
}

/** A message in a broker. Times are milliseconds since the Unix epoch. */
export interface Message {
  id: string;
  topic: string;
  /** Differs from `topic` for retries and dead letters. */
  originalTopic: string;
  body: Uint8Array;
  /** The body, read as UTF-8. */
  text: string;
  tag: string | null;
  keys: string[];
  properties: Record<string, string>;
  state: 'queued' | 'delayed' | 'uncommitted' | 'settled';
  retries: number;
  broker: string;
  queue: number;
  offset: number | null;
  storedAt: number;
  dueAt: number | null;
}

/** A message must match all that is given. */
export interface Filter {
  topic?: string;
  group?: string;
  id?: string;
  key?: string;
  tag?: string;
  /** Looked for in the body. */
  text?: string;
  /** An SQL92 condition on the properties. */
  sql?: string;
}

/** What has happened since the last reset counts. */
export interface Wait extends Filter {
  for: 'sent' | 'consumed' | 'dead_lettered' | 'ready' | 'drained';
  count?: number;
  /** Ten seconds unless given, and a minute when advancing. */
  timeout?: Duration;
}

export interface Fault {
  on: 'send' | 'receive' | 'ack' | 'send_back' | 'end_transaction' | 'heartbeat';
  fault:
    | 'busy'
    | 'refused'
    | 'disk_full'
    | 'slow'
    | 'no_reply'
    | 'flush_disk_timeout'
    | 'slave_not_available'
    | 'duplicate'
    | 'disconnect';
  topic?: string;
  group?: string;
  broker?: string;
  /** Without it, the fault lasts until it is cleared. */
  times?: number;
  /** How long a `slow` request waits. */
  delay?: Duration;
}
