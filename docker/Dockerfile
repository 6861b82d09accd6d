# From the top of the checkout:
#   docker build -f docker/Dockerfile -t hydroenv .
#   docker run --rm -v "$PWD/runs:/results/runs" hydroenv train CylinderRotary
FROM debian:12-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/hydroenv
RUN /opt/hydroenv/run hydroenv cache fill

WORKDIR /results
ENTRYPOINT ["/opt/hydroenv/run", "hydroenv"]
