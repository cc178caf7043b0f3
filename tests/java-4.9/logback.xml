<!-- Without this, the 4.9 client logs every closed connection to the console. -->
<configuration>
  <root level="OFF"/>
</configuration>
