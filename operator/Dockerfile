# The operator's image. Build it from the repository's root:
#   docker build -f operator/Dockerfile -t querycluster-operator:0.1.0 .
ARG BASE=debian:bookworm-slim
ARG BUILDER=rust:1.95-bookworm
# A stage or an image that holds /usr/local/bin.
ARG PROGRAMS=compiled

FROM ${BUILDER} AS compiled
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --locked --release -p querycluster-operator \
    && cp target/release/querycluster-operator /usr/local/bin/

FROM ${PROGRAMS} AS programs

FROM ${BASE}
COPY --from=programs /usr/local/bin/querycluster-operator /usr/local/bin/
ENV QC_LOG_FORMAT=json
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/querycluster-operator"]
