FROM rust:1.100-trixie AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /usr/local

# Workers that run turns and gates also need your agents and toolchains: build an image FROM this one that adds them.
FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git git-lfs openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 reconvene \
    && install -d -o reconvene -m 700 /var/lib/reconvene \
    && git config --system safe.directory '/repos/*'
COPY --from=build /usr/local/bin/reconvene /usr/local/bin/reconvene-worker /usr/local/bin/
USER reconvene
ENV RECONVENE_HOME=/var/lib/reconvene
VOLUME /var/lib/reconvene
# Each sandbox leaves an orphan, which something must reap.
ENTRYPOINT ["tini", "-s", "--"]
CMD ["reconvene-worker"]
