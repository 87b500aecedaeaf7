# The stock server. From the root of the checkout: docker build -f deploy/Dockerfile -t tickwire .
FROM rust:1.94-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p tickwire-cli

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -r /var/lib/apt/lists \
  && useradd --system --uid 10001 tickwire && install -d -o tickwire -m 700 /data
COPY --from=build /src/target/release/tickwire /usr/local/bin/
USER tickwire
ENV TICKWIRE_SERVE_DATA=/data TICKWIRE_SERVE_LISTEN=0.0.0.0:7777 TICKWIRE_SERVE_LOG_JSON=true
VOLUME /data
EXPOSE 7777/udp 7778 7779
# With no shell between, so that SIGTERM reaches the server.
ENTRYPOINT ["tickwire"]
CMD ["serve"]
