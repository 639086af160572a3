FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /built

FROM debian:bookworm-slim
RUN useradd --system --user-group --uid 999 saltern && install -d -m 0700 -o saltern -g saltern /data
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /built/bin/ /usr/local/bin/
USER 999
# A published port reaches the container from beyond its loopback, so the daemon starts only once it has a user.
ENV SALTERN_DATA_DIR=/data SALTERN_HTTP=0.0.0.0:8086 SALTERN_MQTT=0.0.0.0:1883 SALTERN_LINE=off
VOLUME /data
EXPOSE 8086 1883
ENTRYPOINT ["saltern"]
CMD ["serve"]
