# A fleet's head: PostgreSQL, Redis, the HTTP server and one CPU worker. The profiles `flower` and
# `board` add Celery's monitor and an NPU worker. deploy/start-head.sh writes .env, and
# docs/fleet.md lists what else may go in it. Only a worker with a configuration reads ./models.

x-speechqueue: &speechqueue
  build: .
  restart: unless-stopped
  init: true
  cap_drop: [ALL]

x-queue: &queue
  SPEECHQUEUE_DATABASE_URL: postgresql://speechqueue:${POSTGRES_PASSWORD:?set it in .env}@${QUEUE_HOST:-postgres}:5432/speechqueue
  SPEECHQUEUE_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@${QUEUE_HOST:-redis}:6379/0

x-after-the-queue: &after-the-queue
  postgres: {condition: service_healthy}
  redis: {condition: service_healthy}

x-checks: &checks
  interval: 30s
  timeout: 20s
  start_period: 2m

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    # Each worker holds a connection, and one more for each slot.
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    environment:
      POSTGRES_USER: speechqueue
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    ports: ["${QUEUE_ADDRESS:-127.0.0.1}:5432:5432"]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checks
      # Over TCP: while it makes a new database, the image runs a server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, speechqueue]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    # It holds only wake-ups, so it saves nothing and needs no volume.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    ports: ["${QUEUE_ADDRESS:-127.0.0.1}:6379:6379"]
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s

  server:
    <<: *speechqueue
    command: [speechqueue, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *queue
      SPEECHQUEUE_TOKEN: ${SPEECHQUEUE_TOKEN:?set it in .env}
      SPEECHQUEUE_WEBHOOKS: ${SPEECHQUEUE_WEBHOOKS:-}
      SPEECHQUEUE_WEBHOOK_SECRET: ${SPEECHQUEUE_WEBHOOK_SECRET:-}
      SPEECHQUEUE_EXPIRE_SPEECH: ${SPEECHQUEUE_EXPIRE_SPEECH:-}
    depends_on: *after-the-queue
    ports: ["${WEB_ADDRESS:-127.0.0.1}:8000:8000"]
    volumes: ["cache:/cache"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *speechqueue
    command: [speechqueue, worker, --name, cpu]
    environment:
      <<: *queue
      SPEECHQUEUE_CONFIG: ${WORKER_CONFIG:-}
      SPEECHQUEUE_LEDGER_DIR: /ledger
    depends_on: *after-the-queue
    stop_grace_period: 5m # Time to finish the current segments.
    volumes: ["cache:/cache", "ledger:/ledger", "./models:/models:ro"]
    healthcheck:
      <<: *checks
      test: [CMD, celery, -A, speechqueue, inspect, ping, -t, "5", -d, speechqueue@cpu]

  # It depends on no service, because on most boards the queue is another host's.
  board:
    <<: *speechqueue
    profiles: [board]
    # It needs no configuration, but takes ./models/board.toml if that is there.
    command:
      [sh, -c, 'test ! -e "$$0" || export SPEECHQUEUE_CONFIG="$$0"; exec "$$@"', /models/board.toml,
       speechqueue, worker, --name, "${BOARD_NAME:-board}"]
    environment:
      <<: *queue
      SPEECHQUEUE_LEDGER_DIR: /ledger
    stop_grace_period: 5m
    devices: ["/dev/dri:/dev/dri"]
    group_add: [video, "${RENDER_GID:-110}"]
    # The runtime reads /proc/device-tree/compatible, which Docker otherwise hides.
    security_opt: [systempaths=unconfined, apparmor=unconfined]
    volumes:
      - cache:/cache
      - ledger:/ledger
      - ./models:/models:ro
      - {type: bind, source: /usr/lib/librknnrt.so, target: /usr/lib/librknnrt.so, read_only: true}
    healthcheck:
      <<: *checks
      test: [CMD, celery, -A, speechqueue, inspect, ping, -t, "5", -d, "speechqueue@${BOARD_NAME:-board}"]

  flower:
    <<: *speechqueue
    profiles: [flower]
    command: [celery, -A, speechqueue, flower, --address=0.0.0.0, --port=5555]
    environment:
      <<: *queue
      FLOWER_BASIC_AUTH: speechqueue:${SPEECHQUEUE_TOKEN:?set it in .env}
    depends_on: *after-the-queue
    ports: ["${WEB_ADDRESS:-127.0.0.1}:5555:5555"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]

volumes:
  database:
  cache:
  # Where the memory guards of a host's workers see what the others have been promised.
  ledger:
    driver_opts: {type: tmpfs, device: tmpfs, o: "mode=1777"}
