# A whole cluster on one machine, open only to that machine:
#   PASSWORD=SomeLettersAnd123 docker compose -f deploy/compose.yaml up --build --scale game=3
name: tickwire

x-nats: &nats
  image: nats:2.9-alpine
  restart: unless-stopped
  entrypoint:
    - nats-server
    - --jetstream
    - --store_dir=/data
    - --user=game
    - --pass=${PASSWORD:?}
    - --cluster_name=tickwire
    - --cluster=nats://0.0.0.0:6222
    - --routes=nats://nats1:6222,nats://nats2:6222,nats://nats3:6222

x-broker: &broker
  TICKWIRE_SERVE_NATS: nats://game:${PASSWORD:?}@nats1:4222,nats://nats2:4222,nats://nats3:4222
  TICKWIRE_SERVE_ADMIN: 0.0.0.0:7779

x-storage: &storage
  TICKWIRE_SERVE_STORAGE__URL: mysql://game:${PASSWORD:?}@mariadb/game
  TICKWIRE_SERVE_STORAGE__REDIS: redis://:${PASSWORD:?}@redis

x-node: &node
  build: { context: .., dockerfile: deploy/Dockerfile }
  # A node that has been put out of its cluster exits with 1, and one that has drained with 0.
  restart: on-failure
  # drain_seconds, and the time to save.
  stop_grace_period: 6m
  ulimits: { nofile: 200000 }
  depends_on:
    nats1: { condition: service_started }
    nats2: { condition: service_started }
    nats3: { condition: service_started }
    redis: { condition: service_started }
    mariadb: { condition: service_healthy }

services:
  nats1: { <<: *nats, command: --name=nats1, volumes: ["nats1:/data"] }
  nats2: { <<: *nats, command: --name=nats2, volumes: ["nats2:/data"] }
  nats3: { <<: *nats, command: --name=nats3, volumes: ["nats3:/data"] }

  mariadb:
    image: mariadb:10.11
    restart: unless-stopped
    command: --max-connections=1000
    environment: { MARIADB_RANDOM_ROOT_PASSWORD: "yes", MARIADB_DATABASE: game, MARIADB_USER: game, MARIADB_PASSWORD: "${PASSWORD:?}" }
    healthcheck: { test: [CMD, healthcheck.sh, --connect, --innodb_initialized], interval: 2s, retries: 60 }
    volumes: ["mariadb:/var/lib/mysql"]

  redis:
    image: redis:7.0
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${PASSWORD:?}"]

  front:
    <<: *node
    command: serve --role login,admin --http 0.0.0.0:7778
    environment:
      <<: [*broker, *storage]
      # The machine itself, as containers see it. For players elsewhere, give it a certificate instead.
      TICKWIRE_SERVE_TRUSTED_PROXIES: 172.28.0.1
    ports: ["127.0.0.1:7778:7778", "127.0.0.1:7779:7779"]

  game:
    <<: *node
    command: serve --role game
    environment: { <<: [*broker, *storage] }

  gateway1:
    <<: *node
    command: serve --role gateway --advertise 127.0.0.1:7777
    environment: *broker
    ports: ["127.0.0.1:7777:7777/udp"]

  gateway2:
    <<: *node
    command: serve --role gateway --advertise 127.0.0.1:7776
    environment: *broker
    ports: ["127.0.0.1:7776:7777/udp"]

networks:
  default:
    ipam: { config: [{ subnet: 172.28.0.0/24, gateway: 172.28.0.1 }] }

volumes: { nats1: {}, nats2: {}, nats3: {}, mariadb: {} }
