# The demo server behind the gateway, at http://localhost/mcp:
#
#   docker compose up
#
# Your own server, at https://mcp.example.com/mcp:
#
#   MCP_UPSTREAM=host.docker.internal:3000 MCP_DOMAIN=mcp.example.com docker compose up -d
name: mcpgate

services:
  gateway:
    build: &build
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    environment:
      MCP_ADDRESS: ${MCP_DOMAIN:-http://}
      MCP_UPSTREAM: ${MCP_UPSTREAM:-demo:3000}
      REDIS_URL: redis://redis:6379
    ports:
      - 80:80
      - 443:443
      - 443:443/udp
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - caddy-data:/data
      - caddy-config:/config
    networks: [default, store]
    extra_hosts: ["host.docker.internal:host-gateway"]
    depends_on: [redis, demo]
    cap_drop: [ALL]
    # Lets a user other than root listen on 80 and 443.
    sysctls:
      net.ipv4.ip_unprivileged_port_start: 0
    # Longer than the Caddyfile's grace_period, so that Docker cuts no call short.
    stop_grace_period: 25s

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes"]
    volumes:
      - redis-data:/data
    networks: [store]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 10s

  demo:
    build: *build
    restart: unless-stopped
    command: [mcp, demo, --listen, ":3000"]
    cap_drop: [ALL]
    # The image's check is for Caddy, which this command does not start.
    healthcheck:
      disable: true

networks:
  # Without IPv6, Docker hands every IPv6 caller to the gateway from one IPv4
  # address, and they all share one limit.
  default:
    enable_ipv6: true
  # Redis has no password, so only the gateway shares its network.
  store:
    internal: true

volumes:
  caddy-data:
  caddy-config:
  redis-data:
