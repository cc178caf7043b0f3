# docker build -t minimq .
FROM rust:1-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY crates crates
# For `minimq --version`: --build-arg MINIMQ_COMMIT=$(git rev-parse --short HEAD)
ARG MINIMQ_COMMIT
RUN cargo build --profile shipped --locked
COPY image image
RUN bash image/lay-out target/shipped/minimq /image && chown -R 3000:3000 /image/home/rocketmq

# scripts/release and tests/containers read this stage too.
FROM scratch
COPY --from=build /image /
# The user and the paths of apache/rocketmq. Any other user works as well.
USER 3000:3000
ENV ROCKETMQ_VERSION=5.5.0
ENV ROCKETMQ_HOME=/home/rocketmq/rocketmq-5.5.0
WORKDIR /home/rocketmq/rocketmq-5.5.0/bin
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/bin
ENV MINIMQ_BIND=0.0.0.0
# Tells the health check, and any other command in the container, the port and the token.
ENV MINIMQ_READY_FILE=/tmp/minimq.json
EXPOSE 9876 10909 10911 10912 8080 8081 9877
HEALTHCHECK --interval=2s --start-period=10s CMD ["healthcheck"]
ENTRYPOINT ["entrypoint"]
CMD ["up"]
