# Berth's image: the program and the libraries that it loads, and nothing else. From the repository's
# root:
#   docker build --file docker/Dockerfile --tag berth:0.1.0 .

# Debian 12 or later. The program is built on it, and takes its libraries from it.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/lib/packages.sh scripts/lib/
RUN bash -c 'source scripts/lib/packages.sh && install_packages "${build_packages[@]}" "$(boost_package)" "${packaging_packages[@]}"'
COPY . .
RUN --mount=type=cache,target=/cache CCACHE_DIR=/cache scripts/build package \
    && mkdir /package && mv build/release/*.deb /package/

# `--build-context package=DIR` takes a ready .deb from DIR instead of compiling.
FROM scratch AS package
COPY --from=build /package/ /

FROM ${BASE} AS gather
COPY --from=package /berth_*.deb /tmp/
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends /tmp/berth_*.deb
COPY docker/gather /tmp/
RUN /tmp/gather /image

FROM scratch
LABEL org.opencontainers.image.title=berth \
      org.opencontainers.image.description="A batch scheduler for many Kubernetes clusters" \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=gather /image/ /
ENV PATH=/usr/bin
USER 65532:65532
EXPOSE 50051 8080
ENTRYPOINT ["/usr/bin/berth"]
