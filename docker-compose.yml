# Two gateways behind a proxy, on PostgreSQL. docs/deploying.md has the steps, and what each security option is for.
name: skillkeep

x-gateway: &gateway
  build: { context: ., dockerfile: deploy/Dockerfile }
  environment:
    SKILLKEEP_DATABASE_URL: postgres://skillkeep:${POSTGRES_PASSWORD:?see docs/deploying.md}@postgres/skillkeep
    SKILLKEEP_MASTER_KEY: ${SKILLKEEP_MASTER_KEY:?see docs/deploying.md}
    SKILLKEEP_OPERATOR_KEY: ${SKILLKEEP_OPERATOR_KEY:?see docs/deploying.md}
    SKILLKEEP_MODEL_URL: ${SKILLKEEP_MODEL_URL:-}
    SKILLKEEP_MODEL_NAME: ${SKILLKEEP_MODEL_NAME:-}
    SKILLKEEP_MODEL_KEY: ${SKILLKEEP_MODEL_KEY:-}
    SKILLKEEP_MODEL_API: ${SKILLKEEP_MODEL_API:-openai}
    SKILLKEEP_STAGE_DIR: /stage
  # On one machine, a shared volume does for the blobs.
  volumes: [blobs:/var/lib/skillkeep]
  tmpfs: ["/stage:exec,mode=1777", "/tmp:mode=1777"]
  read_only: true
  init: true
  cap_drop: [ALL]
  security_opt:
    - no-new-privileges:true
    - seccomp=./deploy/seccomp.json
    - apparmor=${SKILLKEEP_APPARMOR_PROFILE:-skillkeep-container}
    - systempaths=unconfined
  stop_grace_period: 40s
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }

services:
  gateway-1: *gateway
  gateway-2: *gateway
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: skillkeep
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deploying.md}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, skillkeep]
      interval: 2s
      retries: 30
    restart: unless-stopped
  proxy:
    image: nginx:1.28
    ports: ["127.0.0.1:8080:8080"]
    volumes: [./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro]
    restart: unless-stopped
    depends_on:
      # nginx looks their names up only as it starts.
      gateway-1: { condition: service_healthy, restart: true }
      gateway-2: { condition: service_healthy, restart: true }

volumes:
  blobs:
  database:
