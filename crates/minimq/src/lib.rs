//! A RocketMQ stand-in for laptops, tests and demos.
