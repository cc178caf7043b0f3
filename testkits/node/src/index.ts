export { Minimq, type StartOptions } from './minimq.js';
export * from './model.js';
