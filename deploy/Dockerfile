# From the project's root: docker build -f deploy/Dockerfile -t crawler .
FROM python:3.11-slim-bookworm

COPY pyproject.toml README.md requirements.txt /source/
COPY crawler /source/crawler
RUN pip install --no-cache-dir --constraint /source/requirements.txt "/source[content,s3]" \
    && useradd --uid 1000 --create-home crawler \
    && install --directory --owner crawler /data

USER crawler
WORKDIR /data
VOLUME /data
ENTRYPOINT ["crawler"]
