// Types for the checker: this file is not served.

/** What an element may hold. Strings and numbers become text, and the other primitives nothing. */
type Child = Node | string | number | boolean | null | undefined | Child[];
type Query = Record<string, string | number | boolean | null | undefined>;
type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'plain';

/** `#/topics/orders?window=1h` is `{ view: 'topics', path: ['orders'], query: { window: '1h' } }`. */
interface Route { view: string; path: string[]; query: Record<string, string> }
/** Opened once for each address. What it returns is called about once a second. */
type View = (route: Route) => (status: Status) => Promise<Child>;

interface Page<T> { items: T[]; next: string | null; total: number | null }

/** The API's types, which tests/console/lint generates from its OpenAPI document. */
type Schemas = Whole<import('minimq-api').components['schemas']>;
/** A field that may be left out of a request is in the answer. */
type Whole<T> = { [Field in keyof T]-?: Whole<T[Field]> };
type ActiveFault = Schemas['ActiveFault'];
type Answer = Schemas['Answer'];
type BrokerStatus = Schemas['BrokerStatus'];
type ChaosEvent = Schemas['ChaosEvent'];
type Client = Schemas['Client'];
type DataVersion = Schemas['DataVersion'];
type Delivery = Schemas['Delivery'];
type Explanation = Schemas['Explanation'];
type Finding = Schemas['Finding'];
type GroupInfo = Schemas['GroupInfo'];
type GroupSummary = Schemas['GroupSummary'];
type Member = Schemas['Member'];
type Message = Schemas['Message'];
type QueueLag = Schemas['QueueLag'];
type Status = Schemas['Status'];
type Step = Schemas['Step'];
type TopicInfo = Schemas['TopicInfo'];
type TopicOnBroker = Schemas['TopicOnBroker'];
type TopicSummary = Schemas['TopicSummary'];
type Totals = Schemas['Totals'];
type Traffic = Schemas['Traffic'];
type Verdict = Schemas['Verdict'];
type MessageBody = Schemas['Body'];
