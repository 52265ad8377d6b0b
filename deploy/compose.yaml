# Redis and N workers. docs/deploy.md explains the variables, which may stand in deploy/.env.
name: crawler

services:
  redis:
    image: redis:7
    # No port is published: only the workers reach it, and only with the password.
    command:
      - redis-server
      - /etc/redis/redis.conf
      - --bind
      - 0.0.0.0
      - --requirepass
      - ${REDIS_PASSWORD:?set it to a long random string of letters and digits}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes:
      - ./redis.conf:/etc/redis/redis.conf:ro
      - redis:/data
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      retries: 60
    restart: unless-stopped

  worker:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # Workers can append to one JSON Lines file and share an archive folder.
    command:
      - crawl
      - web
      - -a
      - seeds=${SEEDS:?set it to URLs separated by commas}
      - -a
      - scope=${SCOPE:-site}
      - -a
      - continuous=${CONTINUOUS:-false}
      - -s
      - CRAWL_CONTACT=${CRAWL_CONTACT:-}
      - -o
      - pages.jsonl
    environment:
      CRAWLER_REDIS_URL: redis://:${REDIS_PASSWORD}@redis:6379/0
    volumes:
      - data:/data
    depends_on:
      redis:
        condition: service_healthy
    deploy:
      replicas: ${WORKERS:-4}
    init: true
    restart: on-failure:10
    ulimits:
      nofile: 65536

volumes:
  redis:
  data:
