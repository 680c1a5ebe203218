# From the repository's root:  docker build --file docker/Dockerfile --tag driftline:0.3.0 .

# Any image with glibc 2.36 or later, and a python3 that has venv.
ARG BASE=python:3.13-slim-trixie

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src

# Dependencies first: a change to the source does not download them again.
ARG EXTRAS="avro,protobuf"
COPY pyproject.toml docker/requirements.py ./
RUN python3 -m venv /opt/driftline \
    && python3 requirements.py "$EXTRAS" > requirements.txt \
    && /opt/driftline/bin/pip install --only-binary :all: --requirement requirements.txt

COPY LICENSE README.md ./
COPY services services
RUN /opt/driftline/bin/pip install --no-deps . \
    && /opt/driftline/bin/pip uninstall --yes pip \
    && find /opt/driftline/lib -type d -name tests -prune -exec rm -r {} +

COPY --chmod=755 docker/image /opt/driftline/libexec
RUN /opt/driftline/bin/python /opt/driftline/libexec/compile_kernels.py /opt/driftline/kernels


FROM ${BASE}
LABEL org.opencontainers.image.title="driftline" \
      org.opencontainers.image.description="A model that keeps learning, and says why it answered, on a Kafka topic." \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/driftline /opt/driftline
# libexec comes first, so that `exec ... driftline` finds the kernels as the entry point does.
ENV PATH=/opt/driftline/libexec:/opt/driftline/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/kernels \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /tmp
EXPOSE 8080 9464
ENTRYPOINT ["driftline"]
CMD ["--help"]
