rocketmq:
  name-server: ${NAMESRV_ADDR}
  producer:
    group: ${run}-producer
    send-message-timeout: 20000
  pull-consumer:
    group: ${run}-pulled
    topic: ${run}-pulled

spring:
  main.banner-mode: "off"
  cloud:
    function.definition: plainInput;taggedInput;delayedInput;failingInput
    stream:
      bindings:
        plainInput-in-0:
          destination: ${run}-stream
          group: ${run}-stream
        taggedInput-in-0:
          destination: ${run}-stream-tags
          group: ${run}-stream-tags
        delayedInput-in-0:
          destination: ${run}-stream-delayed
          group: ${run}-stream-delayed
        failingInput-in-0:
          destination: ${run}-stream-failing
          group: ${run}-stream-failing
          # Leaves retrying to the broker.
          consumer.max-attempts: 1
      rocketmq:
        binder.name-server: ${NAMESRV_ADDR}
        default:
          producer.send-msg-timeout: 20000
          consumer.consume-from-where: CONSUME_FROM_FIRST_OFFSET
        bindings:
          taggedInput-in-0.consumer:
            subscription: A || C
            push.orderly: true
          failingInput-in-0.consumer.push.max-reconsume-times: 1

# Failing listeners are part of the scenarios, so the log goes to a file.
logging:
  file.name: ${TEST_HOME}/application.log
  threshold.console: "OFF"
