# From the top of the repository: docker build -f deploy/Dockerfile -t kgserve:0.1.0 .
ARG DEBIAN=12

FROM debian:${DEBIAN}-slim AS build
WORKDIR /src
COPY . .
RUN ./run package

FROM debian:${DEBIAN}-slim
RUN --mount=from=build,source=/src/build/package,target=/package \
    apt-get update && \
    apt-get install --yes --no-install-recommends /package/kgserve_*.deb && \
    rm -rf /var/lib/apt/lists/*
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 50051 8080
ENTRYPOINT ["kgserve"]
# It refuses these addresses until it is given TLS and tokens, or --insecure.
CMD ["/models", "--listen", "0.0.0.0:50051", "--http", "0.0.0.0:8080"]
