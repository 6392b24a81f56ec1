http:
  routers:
    mcp:
      rule: Path(`/mcp`)
      middlewares: [limit]
      service: mcp

  middlewares:
    limit:
      rateLimit:
        average: 600
        period: 1m
        burst: 600
        sourceCriterion:
          ipStrategy:
            depth: 1
        redis:
          endpoints: ["127.0.0.1:{{.RedisPort}}"]
          # One for each client. The default is ten for each core.
          poolSize: 64

  services:
    mcp:
      loadBalancer:
        servers:
          - url: "http://{{.Upstream}}"
