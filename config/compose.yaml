# One minimq for clients in containers and clients on the host, at once:
#   docker compose -f config/compose.yaml up
services:
  minimq:
    build: ..
    environment:
      # Containers use the usual ports, and are handed the address that they connected to.
      # The host comes in through this second listener, and is handed a published port.
      MINIMQ_LISTENER: namesrv=19876,broker=20911,advertise=127.0.0.1:10911
      MINIMQ_ALLOW_HOST: minimq
      # Empty means a random one, which the console's link in the log carries.
      MINIMQ_TOKEN: ${MINIMQ_TOKEN:-}
    ports:
      - 127.0.0.1:9876:19876
      - 127.0.0.1:10911:20911
      - 127.0.0.1:10909:20909 # the VIP channel
      - 127.0.0.1:10921:20921 # the second broker of minimq.toml
      - 127.0.0.1:10919:20919
      - 127.0.0.1:8081:8081 # gRPC
      - 127.0.0.1:9877:9877 # the console and the HTTP API
    volumes:
      - ./minimq.toml:/data/minimq.toml:ro

  # Your application:
  # app:
  #   build: path/to/app
  #   environment:
  #     NAMESRV_ADDR: minimq:9876
  #   depends_on:
  #     minimq:
  #       condition: service_healthy
