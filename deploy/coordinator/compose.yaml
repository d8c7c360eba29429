# A coordinator, PostgreSQL, and the dashboard behind TLS and a sign-in. See docs/deploy.md.
name: voicefed-coordinator

services:
  coordinator:
    extends: { file: ../common.yaml, service: voicefed }
    command: [voicefed-server, serve]
    environment:
      VOICEFED_SERVER_ADDRESS: ${COORDINATOR_HOST:?set it in .env}:${COORDINATOR_PORT:-9443}
      VOICEFED_SERVER_LISTEN: 0.0.0.0:9443
      VOICEFED_SERVER_DATABASE: postgresql://voicefed@database:5432/voicefed
      VOICEFED_SERVER_DATABASE_PASSWORD_FILE: /run/secrets/database_password
    ports: ["${COORDINATOR_PORT:-9443}:9443"] # not through the proxy: sites pin its own authority
    networks: [sites, database]
    volumes:
      - state:/var/lib/voicefed
      - { type: bind, source: ./files, target: /files }
    secrets: [database_password]
    depends_on:
      database: { condition: service_healthy }
    healthcheck:
      test: [CMD, voicefed-server, health]

  dashboard:
    extends: { file: ../common.yaml, service: voicefed }
    command: [voicefed-dashboard]
    environment:
      VOICEFED_DASHBOARD_HOST: 0.0.0.0 # only the proxy's port is published
      VOICEFED_DASHBOARD_TEAM: /run/secrets/team
    networks: [web, database]
    volumes:
      - state:/var/lib/voicefed
    secrets: [database_password, team]
    depends_on:
      database: { condition: service_healthy }
    healthcheck:
      test: [CMD, voicefed-dashboard, health]

  proxy:
    extends: { file: ../common.yaml, service: hardened }
    image: caddy:2-alpine
    user: "10001:10001"
    cap_add: [NET_BIND_SERVICE] # the image's binary is marked with it, and will not start without
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    ports: ["443:8443"]
    networks: [web]
    volumes:
      - { type: bind, source: ./Caddyfile, target: /etc/caddy/Caddyfile, read_only: true }
    tmpfs: ["/config:uid=10001", "/data:uid=10001"]
    secrets: [tls_certificate, tls_key]
    depends_on: [dashboard]
    healthcheck:
      test: [CMD, wget, -q, -O, "-", "http://127.0.0.1:8080/healthz"]

  database:
    extends: { file: ../common.yaml, service: hardened }
    image: postgres:17
    user: postgres
    group_add: ["10001"] # to read the password
    environment:
      POSTGRES_PASSWORD_FILE: /run/secrets/database_password
    networks: [database]
    volumes:
      - database:/var/lib/postgresql/data
      - { type: bind, source: ./role.sql, target: /docker-entrypoint-initdb.d/role.sql, read_only: true }
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    secrets: [database_password]
    healthcheck:
      # Over TCP, which the image opens only when its first set-up is over.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=voicefed]

networks:
  sites:
  web:
  database:
    internal: true

volumes:
  state:
  database:

secrets:
  database_password: { file: ./secrets/database-password }
  team: { file: ./secrets/team.toml }
  tls_certificate: { file: ./secrets/certificate.pem }
  tls_key: { file: ./secrets/key.pem }
