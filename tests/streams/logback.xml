<!-- Streams only logs its failures, and goes on without the message or the queue. -->
<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d{HH:mm:ss.SSS} %msg%n%ex{4}</pattern></encoder>
  </appender>
  <logger name="org.apache.rocketmq.streams" level="ERROR"><appender-ref ref="console"/></logger>
  <root level="OFF"/>
</configuration>
