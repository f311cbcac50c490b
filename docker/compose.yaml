# A trial of Berth: Postgres, the server, and an executor that simulates examples/nodes.yaml.
#   docker compose --file docker/compose.yaml up --build
# The server asks for no credentials, so its ports are open to this machine only.
name: berth

x-berth: &berth
  image: berth:0.1.0
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: on-failure

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: berth
      POSTGRES_PASSWORD: &password ${BERTH_POSTGRES_PASSWORD:-trial}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=berth]
      interval: 2s
      retries: 30

  server:
    <<: *berth
    build: {context: .., dockerfile: docker/Dockerfile}
    command: [server, --host=0.0.0.0, --allow-unauthenticated]
    environment:
      BERTH_DATABASE_URL: postgresql://berth@postgres/berth
      PGPASSWORD: *password
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, berth, clusters]
      interval: 5s
    depends_on:
      postgres: {condition: service_healthy}

  queue:
    <<: *berth
    command: [queue, create, --file=/queue.yaml, --server=server:50051]
    volumes: ["./queue.yaml:/queue.yaml:ro"]
    depends_on:
      server: {condition: service_healthy}

  executor:
    <<: *berth
    command: [executor, --backend=simulated, --name=simulated, --nodes=/nodes.yaml, --server=server:50051]
    volumes: ["../examples/nodes.yaml:/nodes.yaml:ro"]
    depends_on: [server]

volumes:
  postgres:
