name: tabtrial

x-tabtrial: &tabtrial
  build: { context: .., dockerfile: docker/Dockerfile }
  init: true
  restart: unless-stopped
  cap_drop: [ALL]

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 60s

services:
  postgres:
    image: postgres:16
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: tabtrial
      POSTGRES_DB: mlflow
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    ports: ["127.0.0.1:5432:5432"]
    volumes:
      - database:/var/lib/postgresql/data
      - ./optuna.sql:/docker-entrypoint-initdb.d/optuna.sql:ro
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432"]

  mlflow:
    <<: *tabtrial
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 2
      --backend-store-uri postgresql+psycopg2://tabtrial@postgres:5432/mlflow
      --serve-artifacts --artifacts-destination /artifacts
      --allowed-hosts mlflow:5000,localhost,localhost:*,127.0.0.1,127.0.0.1:*,[[]::1]:*
    environment:
      PGPASSWORD: *password
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["artifacts:/artifacts"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:5000/health')"]

  scheduler:
    <<: *tabtrial
    command: dask scheduler --host 0.0.0.0 --port 8786 --no-dashboard --dashboard-address 127.0.0.1:8787
    environment:
      # tabtrial retries a lost task once by itself.
      DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES: "0"
    ports: ["127.0.0.1:8786:8786"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8787/health')"]

  worker:
    <<: *tabtrial
    command: dask worker tcp://scheduler:8786 --host 0.0.0.0 --nthreads 1 --no-dashboard --dashboard-address 127.0.0.1:8790
    deploy:
      replicas: ${WORKERS:-2}
    depends_on:
      scheduler: { condition: service_healthy }
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8790/health')"]

  champion:
    <<: *tabtrial
    # It can start only once a model has a champion.
    profiles: [serve]
    command: tabtrial serve ${MODEL_NAME:-set-MODEL_NAME} --host 0.0.0.0 --port 5001
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
    ports: ["127.0.0.1:5001:5001"]
    depends_on:
      mlflow: { condition: service_healthy }
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:5001/ping')"]

volumes:
  database:
  artifacts:
