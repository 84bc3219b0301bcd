# The `tidegate` command, which by default serves on port 7077. See docs/integrations/deployment.md.

FROM docker.io/library/rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap python3-venv
WORKDIR /source
COPY . .
RUN make install PREFIX=/opt/tidegate

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libstdc++6 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/tidegate tidegate \
    && install -d -m 700 -o tidegate -g tidegate /var/lib/tidegate
COPY --from=build /opt/tidegate/bin /usr/local/bin
COPY --from=build /opt/tidegate/libexec /usr/local/libexec
USER 10001
# A folder within the volume, since one that the volume's group can write is refused.
ENV TIDEGATE_HOME=/var/lib/tidegate/state
VOLUME /var/lib/tidegate
EXPOSE 7077
ENTRYPOINT ["tidegate"]
CMD ["serve", "--listen", "0.0.0.0:7077"]
