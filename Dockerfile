# docker build -t weft:local .
# docker run -d --name weft --hostname weft -e WEFT_PASSWORD -v weft:/var/lib/weft -p 5672:5672 -p 15672:15672 weft:local
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETARCH VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    packaging/build --out /out linux/$TARGETARCH && mkdir /out/empty

FROM scratch
ARG TARGETARCH
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /out/weft-linux-$TARGETARCH /usr/bin/weft
COPY --from=build /out/LICENSES.txt /usr/share/doc/weft/copyright
COPY --from=build /src/packaging/container/weft.toml /etc/weft/weft.toml
COPY --from=build --chown=65532:65532 /out/empty /var/lib/weft
COPY --from=build --chown=65532:65532 /out/empty /tmp
USER 65532:65532
# So that "weft ctl" in the container logs in as the configuration's user.
ENV WEFT_USER=admin
VOLUME /var/lib/weft
EXPOSE 5672 61616 61613 1883 9092 5222 9876 10911 15672
HEALTHCHECK CMD ["/usr/bin/weft", "ctl", "await_startup", "--timeout", "5"]
ENTRYPOINT ["/usr/bin/weft"]
CMD ["serve", "--config", "/etc/weft/weft.toml"]
