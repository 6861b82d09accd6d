# From the top of the checkout:
#   docker build -f docker/Dockerfile -t hydroenv .
#   docker run --rm --user "$(id -u)" -v "$PWD:/results" hydroenv train CylinderRotary
FROM debian:12-slim

# These only start the build. The versions that matter are pinned in environment/.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 hydroenv \
    && install --directory --owner hydroenv /opt/hydroenv /var/cache/hydroenv /results

COPY --chown=hydroenv . /opt/hydroenv
USER hydroenv
ENV HYDROENV_CACHE_DIR=/var/cache/hydroenv MPLCONFIGDIR=/tmp/matplotlib USER=hydroenv

# Any user may write to the cache, as another processor needs kernels of its own.
RUN /opt/hydroenv/run hydroenv cache fill \
    && /opt/hydroenv/run hydroenv cache fill --num-envs 16 --precision single \
    && /opt/hydroenv/run hydroenv cache fill CylinderRotary --engine firedrake \
    && chmod -R a+rwX /var/cache/hydroenv \
    && rm -rf /home/hydroenv/.cache /tmp/matplotlib

VOLUME /results
WORKDIR /results
ENTRYPOINT ["/opt/hydroenv/run", "hydroenv"]
CMD ["--help"]
