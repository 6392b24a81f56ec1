# Two gateways on one Redis, behind a plain Caddy that holds the ports and the
# certificates:
#
#   docker compose -f compose.yaml -f compose.scaled.yaml up -d

services:
  edge:
    extends: { file: compose.yaml, service: gateway }
    environment: !override
      MCP_ADDRESS: ${MCP_DOMAIN:-http://}
      MCP_GATEWAYS: gateway:80 gateway-2:80
    volumes:
      - ./edge.Caddyfile:/etc/caddy/Caddyfile:ro
    networks: !override [default]
    depends_on: !override [gateway, gateway-2]

  gateway:
    environment: &behind-edge
      MCP_ADDRESS: http://${MCP_DOMAIN:-}
      MCP_TRUSTED_PROXIES: private_ranges
    ports: !reset []
    volumes:
      - gateway-data:/data
      - gateway-config:/config

  gateway-2:
    extends: { file: compose.yaml, service: gateway }
    environment: *behind-edge
    ports: !reset []
    volumes:
      - gateway-2-data:/data
      - gateway-2-config:/config

volumes:
  gateway-data:
  gateway-config:
  gateway-2-data:
  gateway-2-config:
