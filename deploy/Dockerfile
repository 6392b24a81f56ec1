# From the top of the checkout: docker build -f deploy/Dockerfile -t mcpgate .

FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -ldflags "-s -w -X github.com/mcpgate/mcpgate/gateway.version=$VERSION" -o mcpgate ./deploy/mcpgate

FROM alpine:3.22
# A new volume takes its owner from the directory that it is mounted on.
RUN adduser -D -H -u 10001 mcpgate && mkdir /data /config && chown mcpgate:mcpgate /data /config
COPY --from=build /src/mcpgate /usr/bin/mcpgate
COPY Caddyfile /etc/caddy/Caddyfile
ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/config MCP_BIND=0.0.0.0
USER 10001:10001
WORKDIR /etc/caddy
EXPOSE 8080
# /health answers only to the site's own name, and over its TLS. The admin API
# answers whatever the site is, and leaves this one path out of the log.
HEALTHCHECK --interval=10s --timeout=3s CMD wget -q -O /dev/null "http://${CADDY_ADMIN:-127.0.0.1:2019}/metrics"
ENTRYPOINT ["mcpgate"]
CMD ["run", "--config", "/etc/caddy/Caddyfile"]
