# A local Weaviate for `evalfw target=retail_weaviate`: docker compose -f examples/compose.yaml up -d
services:
  weaviate:
    image: semitechnologies/weaviate:1.40.2
    ports: # It takes no key, so it is open to this machine alone.
      - 127.0.0.1:8080:8080
      - 127.0.0.1:50051:50051
    environment:
      AUTHENTICATION_ANONYMOUS_ACCESS_ENABLED: "true"
      CLUSTER_HOSTNAME: node1
      DISABLE_TELEMETRY: "true"
      PERSISTENCE_DATA_PATH: /var/lib/weaviate
    volumes:
      - weaviate:/var/lib/weaviate
volumes:
  weaviate:
