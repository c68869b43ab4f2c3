FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /usr/local/bin/evalboard ./cmd/evalboard

FROM debian:bookworm-slim
# The package brings the private Postgres, and the tools for backup and restore.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates postgresql \
 && rm -rf /var/lib/apt/lists/* /var/lib/postgresql/* \
 && useradd --system --uid 10001 evalboard \
 && install -d -o evalboard -m 0700 /data
COPY --from=build /usr/local/bin/evalboard /usr/local/bin/
USER 10001
# There is no VOLUME: an unnamed one is lost with its container. Without a mount
# at /data or a DATABASE_URL, the server refuses to start.
ENV AGENTEVALS_DATA_DIR=/data AGENTEVALS_THROWAWAY_DISK=true
EXPOSE 8001 4317 4318
HEALTHCHECK --interval=15s --start-period=30s CMD ["evalboard", "health"]
ENTRYPOINT ["evalboard"]
CMD ["serve", "--host", "0.0.0.0"]
