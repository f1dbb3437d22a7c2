# Build from the repository's root: podman build -f deploy/Dockerfile -t bootgate:0.2.0 .
ARG BASE=docker.io/library/debian:13-slim

FROM ${BASE} AS build
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates cmake gcc libc6-dev make pkg-config \
        libcurl4-openssl-dev libgnutls28-dev libjansson-dev libmicrohttpd-dev libssl-dev libuv1-dev libunistring-dev \
        libyaml-dev uthash-dev \
    && apt-get clean
COPY . /src
RUN cmake -S /src -B /build -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF \
    && cmake --build /build --parallel "$(nproc)" \
    && cmake --install /build --prefix /install --strip \
    && /src/deploy/image-root /install/bin/bootgate /src/LICENSE /image

FROM scratch
LABEL org.opencontainers.image.title="bootgate" \
      org.opencontainers.image.description="Bootstrap-token authentication webhook for Kubernetes" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /image/ /
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["/usr/bin/bootgate"]
CMD ["--help"]
