// Times a first message from its send to a push consumer that is already waiting.

import console from 'node:console';
import { performance } from 'node:perf_hooks';
import process from 'node:process';
import { setTimeout as pause } from 'node:timers/promises';

import { CLIENT, listen, message, newTopic, startProducer } from './fixture.mjs';

const SETTLE_MS = 3000;
const PATIENCE_MS = 70_000;

const topic = await newTopic();
const producer = await startProducer(topic);
const inbox = await listen(topic);
await pause(SETTLE_MS);
const start = performance.now();
await producer.send(message(topic, 'first'));
await Promise.race([ inbox.take(1), pause(PATIENCE_MS) ]);
console.log(`${CLIENT}\twaiting consumer\t${Math.round(performance.now() - start)}\tms`);
process.exit(0);
