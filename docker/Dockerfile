FROM python:3.11-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md /source/
COPY src /source/src
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[dask,postgres]"

RUN useradd --create-home --uid 10001 tabtrial && install -d -o tabtrial /artifacts
USER tabtrial
WORKDIR /home/tabtrial
ENV MLFLOW_DISABLE_TELEMETRY=true
CMD ["tabtrial", "--help"]
