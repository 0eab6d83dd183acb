# From the repository's root:
#   docker build --file deploy/Dockerfile --tag trunkline:0.1.0 .
#   docker build --file deploy/Dockerfile --target stdio --tag trunkline:0.1.0-stdio .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin trunkline && cp target/release/trunkline /trunkline

# With npx and uvx, for stdio servers.
FROM node:22-bookworm-slim AS stdio
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git python3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --create-home nonroot
COPY --from=ghcr.io/astral-sh/uv:0.12.21 /uv /uvx /usr/local/bin/
COPY --from=build /trunkline /usr/local/bin/trunkline
USER 65532:65532
ENV HOME=/home/nonroot
WORKDIR /home/nonroot
EXPOSE 8390 8391
HEALTHCHECK CMD ["/usr/local/bin/trunkline", "health"]
ENTRYPOINT ["/usr/local/bin/trunkline"]
CMD ["serve", "--config", "/etc/trunkline/trunkline.yaml", "--listen", "0.0.0.0:8390", "--admin", "0.0.0.0:8391"]

# The default: the binary, the C library and root certificates.
FROM gcr.io/distroless/cc-debian12:nonroot AS minimal
COPY --from=build /trunkline /usr/local/bin/trunkline
USER 65532:65532
ENV HOME=/home/nonroot
EXPOSE 8390 8391
HEALTHCHECK CMD ["/usr/local/bin/trunkline", "health"]
ENTRYPOINT ["/usr/local/bin/trunkline"]
CMD ["serve", "--config", "/etc/trunkline/trunkline.yaml", "--listen", "0.0.0.0:8390", "--admin", "0.0.0.0:8391"]
