# The image of coordinators, workers and jobs. Build it from the repository's root:
#   docker build -f worker-image/Dockerfile -t querycluster:0.1.0 .
ARG BASE=debian:bookworm-slim
ARG BUILDER=rust:1.95-bookworm
ARG NODE=node:22-bookworm-slim
# A stage or an image that holds /usr/local/bin and the CA certificates.
ARG PROGRAMS=compiled

FROM ${NODE} AS node

FROM ${BUILDER} AS compiled
# x86-64 runs on processors without AVX2 too. Other architectures ignore this.
ARG CPU=x86-64-v3
ENV CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUSTFLAGS="-C target-cpu=${CPU}"
# For the console's editor.
COPY --from=node /usr/local /usr/local
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --locked --release -p querycluster -p querycluster-cli \
    && cp target/release/querycluster target/release/qc /usr/local/bin/

FROM ${PROGRAMS} AS programs

FROM ${BASE}
COPY --from=programs /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=programs /usr/local/bin/querycluster /usr/local/bin/qc /usr/local/bin/
# The allocator keeps freed memory for 10 s: the next query would pay a page fault for each page of it.
ENV MIMALLOC_PURGE_DELAY=10000
ENV QC_LOG_FORMAT=json
USER 65532:65532
EXPOSE 50051 8080
ENTRYPOINT ["/usr/local/bin/querycluster"]
