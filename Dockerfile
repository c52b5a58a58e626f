# The server and its commands. docs/deployment.md says how to run the image.

# Debian 12, or an image derived from it.
ARG BASE=docker.io/library/debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
# Apart from the sources, so that a change to those reuses this layer.
COPY scripts/install-deps scripts/
RUN scripts/install-deps dpkg-dev
COPY . .
RUN cmake -S . -B build -G Ninja -DCMAKE_UNITY_BUILD=ON -DSIGLANE_TESTS=OFF \
 && cmake --build build --parallel "$(nproc)" --target siglane \
 && install -D --strip build/bin/siglane /out/siglane \
 && mkdir debian && touch debian/control \
 && dpkg-shlibdeps --warnings=0 -O /out/siglane > /out/depends

FROM ${BASE}
# The libraries come as packages, so that a scanner can tell their versions.
COPY --from=build /out/depends /usr/share/siglane/depends
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get satisfy -y -qq --no-install-recommends \
      "$(cut -d = -f 2- /usr/share/siglane/depends)" \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 7443 siglane \
 && useradd --uid 7443 --gid 7443 --home-dir /nonexistent --shell /usr/sbin/nologin siglane \
 && install -d -o siglane -g siglane /run/siglane /var/lib/siglane
COPY --from=build /out/siglane /usr/local/bin/siglane
COPY LICENSE /usr/share/siglane/LICENSE

LABEL org.opencontainers.image.title="Siglane" \
      org.opencontainers.image.description="Signs and verifies ECDSA in batches, over gRPC" \
      org.opencontainers.image.licenses="Apache-2.0"

# Not the pool everywhere, since a container's host may be cloned.
ENV SIGLANE_SERVE_NONCES=auto \
    SIGLANE_SERVE_LISTEN=unix:/run/siglane/siglane.sock \
    SIGLANE_SERVE_METRICS_LISTEN=0.0.0.0:7444 \
    SIGLANE_SERVER=unix:/run/siglane/siglane.sock

# By number, so that Kubernetes can tell that it is not root.
USER 7443:7443
EXPOSE 7443 7444
HEALTHCHECK --interval=10s --timeout=6s --start-period=10s CMD ["siglane", "status", "--quiet"]
ENTRYPOINT ["siglane"]
CMD ["serve"]
