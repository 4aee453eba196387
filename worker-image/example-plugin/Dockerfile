# An image that holds the example plugin and nothing else. Build it from the repository's root:
#   docker build -f worker-image/example-plugin/Dockerfile -t example-plugin:0.1.0 .
# A plugin links to the C library of the pod that loads it, so build it on a release that is no newer.
ARG BUILDER=rust:1.95-bookworm
# A stage or an image that holds the library in /usr/local/lib.
ARG PROGRAMS=compiled

FROM ${BUILDER} AS compiled
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --locked --release -p example-plugin && cp target/release/libexample_plugin.so /usr/local/lib/

FROM ${PROGRAMS} AS programs

FROM scratch
COPY --from=programs /usr/local/lib/libexample_plugin.so /
