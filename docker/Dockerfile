# From the top of the checkout:
#   docker build -f docker/Dockerfile -t hydroenv .
#   docker build -f docker/Dockerfile --target slim -t hydroenv:slim .
#   docker run --rm --user "$(id -u)" -v "$PWD:/results" hydroenv train CylinderRotary
#
# Each target goes from what seldom changes to what often does: conda-forge's packages, Firedrake,
# pip's packages, and then the source with its caches. /root/.cache holds downloads and kernels
# from one build to the next, and is in no layer.
ARG BASE=debian:12-slim

FROM $BASE AS common
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 hydroenv \
    && install --directory --owner hydroenv /results
ENV CONDA_PREFIX=/opt/environment/prefix
# USER names a user whom /etc/passwd lacks, for the libraries that ask.
ENV PATH=$CONDA_PREFIX/bin:$PATH \
    PYTHONNOUSERSITE=1 \
    HYDROENV_CACHE_DIR=/var/cache/hydroenv \
    MPLCONFIGDIR=/var/cache/hydroenv/matplotlib \
    USER=hydroenv
ENTRYPOINT ["hydroenv"]
CMD ["--help"]
WORKDIR /opt/hydroenv
COPY environment environment
COPY docker/install_conda.sh docker/conda_packages.py docker/


FROM common AS slim
# Nothing is built against these libraries, so their headers go.
RUN --mount=type=cache,target=/root/.cache \
    bash docker/install_conda.sh slim && rm -r "$CONDA_PREFIX/include"
COPY docker/install_project.sh docker/
COPY pyproject.toml LICENSE ./
RUN --mount=type=cache,target=/root/.cache bash docker/install_project.sh plot,torch,train
COPY docker/fill_cache.sh docker/
COPY --chmod=755 hydroenv hydroenv
RUN --mount=type=cache,target=/root/.cache bash docker/fill_cache.sh slim
USER hydroenv
WORKDIR /results
VOLUME /results


# The last stage is the default target.
FROM common AS full
RUN --mount=type=cache,target=/root/.cache bash docker/install_conda.sh full
COPY docker/install_firedrake.py docker/
RUN --mount=type=cache,target=/root/.cache \
    python -B -m docker.install_firedrake && find /tmp -mindepth 1 -delete
COPY docker/install_project.sh docker/
COPY pyproject.toml LICENSE ./
RUN --mount=type=cache,target=/root/.cache bash docker/install_project.sh \
    agents,control,dataset,examples,firedrake,mesh,onnx,plot,ray,torch,torchrl,train
COPY docker/fill_cache.sh docker/
COPY --chmod=755 hydroenv hydroenv
RUN --mount=type=cache,target=/root/.cache bash docker/fill_cache.sh full
COPY --chmod=755 examples examples
USER hydroenv
WORKDIR /results
VOLUME /results
