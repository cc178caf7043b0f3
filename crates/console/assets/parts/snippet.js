// Client code that carries this cluster's address, for views that have nothing to show yet.

import { h } from '../dom.js';
import { currentRoute } from '../router.js';
import { copyButton, tabs } from './ui.js';

/** A cluster that listens everywhere is reached under the page's own host. @param {string} address */
export function reachable(address) {
  return address.replace(/^(0\.0\.0\.0|\[::\])(?=:)/, location.hostname);
}

/** @typedef {{ namesrv: string, grpc: string, topic: string, group: string }} Names */
/** @typedef {Record<string, (names: Names) => string>} ByClient */

/** @type {Record<'produce' | 'consume' | 'transact', ByClient>} */
const SNIPPETS = {
  produce: {
    Java: ({ namesrv, topic }) => `DefaultMQProducer producer = new DefaultMQProducer("shop");
producer.setNamesrvAddr("${namesrv}");
producer.start();
producer.send(new Message("${topic}", "hello".getBytes()));`,
    Go: ({ namesrv, topic }) => `p, _ := rocketmq.NewProducer(
    producer.WithNameServer([]string{"${namesrv}"}))
p.Start()
p.SendSync(ctx, primitive.NewMessage("${topic}", []byte("hello")))`,
    Python: ({ grpc, topic }) => `producer = Producer(ClientConfiguration("${grpc}", Credentials()))
producer.startup()
message = Message()
message.topic, message.body = "${topic}", b"hello"
producer.send(message)`,
    CLI: ({ topic }) => `minimq send ${topic} hello --url ${location.origin}`,
  },
  consume: {
    Java: ({ namesrv, topic, group }) => `DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("${group}");
consumer.setNamesrvAddr("${namesrv}");
consumer.subscribe("${topic}", "*");
consumer.registerMessageListener((MessageListenerConcurrently)
    (messages, context) -> ConsumeConcurrentlyStatus.CONSUME_SUCCESS);
consumer.start();`,
    Go: ({ namesrv, topic, group }) => `c, _ := rocketmq.NewPushConsumer(consumer.WithGroupName("${group}"),
    consumer.WithNameServer([]string{"${namesrv}"}))
c.Subscribe("${topic}", consumer.MessageSelector{},
    func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
        return consumer.ConsumeSuccess, nil
    })
c.Start()`,
    Python: ({ grpc, topic, group }) => `config = ClientConfiguration("${grpc}", Credentials())
consumer = SimpleConsumer(config, "${group}", {"${topic}": FilterExpression()})
consumer.startup()
for message in consumer.receive(16, 30):
    consumer.ack(message)`,
  },
  transact: {
    Java: ({ namesrv, topic }) => `TransactionMQProducer producer = new TransactionMQProducer("shop");
producer.setNamesrvAddr("${namesrv}");
producer.setTransactionListener(listener);
producer.start();
producer.sendMessageInTransaction(new Message("${topic}", "paid".getBytes()), null);`,
  },
};

/**
 * @param {keyof typeof SNIPPETS} task @param {Status} status
 * @param {{ topic?: string, group?: string }} names
 */
export function snippet(task, status, { topic, group } = {}) {
  const clients = Object.keys(SNIPPETS[task]);
  const client = clients.find((it) => it === currentRoute().query.client) ?? clients[0];
  // A name may come from a link, and this text is meant to be run.
  const legal = (/** @type {string | undefined} */ name) => /^\w[\w-]*$/.exec(name ?? '')?.[0];
  const code = SNIPPETS[task][client]({
    namesrv: reachable(status.namesrv ?? ''),
    grpc: reachable(status.grpc ?? ''),
    topic: legal(topic) ?? 'orders',
    group: legal(group) ?? 'billing',
  });
  return h('div.snippet',
    h('header', tabs('client', client, clients.map((it) => [it, it])), copyButton(code)),
    h('pre', code));
}
