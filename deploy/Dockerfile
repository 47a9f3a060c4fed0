# From the repository's root: docker build --file deploy/Dockerfile --tag skillkeep .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release

# This is also the default runtime, so add the programs that your skills need.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl python3 python3-pip \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home skillkeep \
    && install --directory --owner skillkeep --mode 0700 /var/lib/skillkeep
COPY --from=build /source/target/release/skillkeep /usr/local/bin/skillkeep
USER 10001
ENV SKILLKEEP_LISTEN=0.0.0.0:8080 SKILLKEEP_DATA_DIR=/var/lib/skillkeep SKILLKEEP_LOG_FORMAT=json
EXPOSE 8080
HEALTHCHECK --interval=5s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["skillkeep"]
CMD ["serve"]
