# LocalStack, with Redis beside it because its ElastiCache is a paid feature. localstack/deploy starts it.
name: tidemark

services:
  localstack:
    image: localstack/localstack:4.14.0 # later images need an account
    ports:
      - 127.0.0.1:4566:4566
    environment:
      LAMBDA_DOCKER_NETWORK: tidemark # where the functions find Redis
      LAMBDA_IGNORE_ARCHITECTURE: "1" # the functions are built for this machine, not for arm64
      LAMBDA_RUNTIME_ENVIRONMENT_TIMEOUT: "60"
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock # each function runs in a container of its own

  redis:
    image: redis:8-alpine
    command: [redis-server, --save, "", --appendonly, "no"]
    ports:
      - 127.0.0.1:4570:6379
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

networks:
  default:
    name: tidemark
