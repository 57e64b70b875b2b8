# ArangoDB and the API on one machine. Set GRAPHMEM_ARANGO_PASSWORD and GRAPHMEM_TOKEN first, in the
# environment or in a file named .env. docs/how-to/deployment.md has the details.
name: graphmem

services:
  arangodb:
    image: arangodb:3.12.11
    command:
      - arangod
      # A volume that has held a vector index needs this flag for ever.
      - --vector-index=true
      # These two keep users' texts out of the slow-query log, and out of the list of recent queries.
      - --query.tracking-with-bindvars=false
      - --server.aql-query-recording=false
    environment:
      # It applies at the volume's first start only.
      ARANGO_ROOT_PASSWORD: ${GRAPHMEM_ARANGO_PASSWORD:?choose a password for the root user of ArangoDB}
    ports:
      - "127.0.0.1:8529:8529"
    volumes:
      - arangodb-data:/var/lib/arangodb3
      - arangodb-apps:/var/lib/arangodb3-apps
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8529/_admin/server/availability"]
      interval: 5s
      timeout: 5s
      retries: 12
      start_period: 60s
    stop_grace_period: 1m
    restart: unless-stopped

  api:
    build: .
    depends_on:
      arangodb:
        condition: service_healthy
    environment:
      GRAPHMEM_ARANGO_URL: http://arangodb:8529
      GRAPHMEM_ARANGO_PASSWORD: ${GRAPHMEM_ARANGO_PASSWORD:?choose a password for the root user of ArangoDB}
      GRAPHMEM_TOKEN: ${GRAPHMEM_TOKEN:?choose the token that clients of the API must send}
      GRAPHMEM_READ_TOKEN: ${GRAPHMEM_READ_TOKEN:-}
    ports:
      - "127.0.0.1:8000:8000"
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 1m
    restart: unless-stopped

volumes:
  arangodb-data:
  arangodb-apps:
