# See docs/operating.md. There are no default passwords:
#
#   printf 'POSTGRES_PASSWORD=%s\nRABBITMQ_PASSWORD=%s\n' $(openssl rand -hex 16) $(openssl rand -hex 16) > .env
#   mkdir -p repos
#   docker compose up --detach --wait --scale worker=3
#   docker compose exec web reconvene token create me --scope review
#
# A volume does not follow its server to another version by itself. POSTGRES_VERSION and RABBITMQ_VERSION in .env hold them.

name: reconvene

x-reconvene: &reconvene
  build: .
  init: true
  restart: unless-stopped
  environment:
    RECONVENE_DATABASE_URL: postgres://reconvene:${POSTGRES_PASSWORD}@postgres:5432/reconvene
    RECONVENE_AMQP_URL: amqp://reconvene:${RABBITMQ_PASSWORD}@rabbitmq:5672/%2f
    RECONVENE_ALLOW_REPO: ${RECONVENE_ALLOW_REPO:-/repos/**}
    RECONVENE_LISTEN: 0.0.0.0:7420
    RECONVENE_PUBLIC_URL: ${RECONVENE_PUBLIC_URL:-http://127.0.0.1:7420}
    RECONVENE_LOG_FORMAT: json
  # Each container's home is an anonymous volume of its own. It is only a cache.
  volumes:
    - ${RECONVENE_REPOS:-./repos}:/repos
  depends_on:
    postgres: { condition: service_healthy }
    rabbitmq: { condition: service_healthy }
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7420/readyz"]
    interval: 5s
    start_period: 30s

services:
  postgres:
    image: postgres:${POSTGRES_VERSION:-19}
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: reconvene
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put one in .env, of letters and digits}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, reconvene]
      interval: 5s
      start_period: 30s

  rabbitmq:
    image: rabbitmq:${RABBITMQ_VERSION:-4.4}-management
    # The broker files its data under its host's name.
    hostname: rabbitmq
    restart: unless-stopped
    environment:
      RABBITMQ_DEFAULT_USER: reconvene
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?put one in .env, of letters and digits}
    ports:
      - 127.0.0.1:5672:5672
      - 127.0.0.1:15672:15672
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, --quiet, check_port_connectivity]
      interval: 10s
      start_period: 60s

  web:
    <<: *reconvene
    command: [reconvene-worker, "--roles=web,coordinator"]
    ports:
      - 127.0.0.1:7420:7420

  worker:
    <<: *reconvene
    command: [reconvene-worker, "--roles=coordinator,turn,assemble,gate,merge"]
    # The 30 s of --grace, and time to hand back what is still running.
    stop_grace_period: 70s
    # Docker's default profiles forbid the user namespaces that bubblewrap needs. No capability is added.
    security_opt:
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined

volumes:
  postgres:
  rabbitmq:
