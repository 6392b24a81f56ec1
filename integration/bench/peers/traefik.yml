global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  web:
    address: "{{.Address}}"
    forwardedHeaders:
      trustedIPs: [127.0.0.1/32]
    transport:
      respondingTimeouts:
        idleTimeout: 1h

serversTransport:
  maxIdleConnsPerHost: 256

providers:
  file:
    filename: routes.yml
    watch: false
