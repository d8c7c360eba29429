# One image for the coordinator, the dashboard and a site. Its context is the repository's root.
FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/voicefed
# For a far smaller image, give the index of PyTorch's CPU-only builds: see docs/install.md.
ARG TORCH_INDEX_URL=""
RUN if [ -n "$TORCH_INDEX_URL" ]; then \
      /opt/voicefed/bin/pip install --no-cache-dir --index-url "$TORCH_INDEX_URL" torch torchaudio; \
    fi
COPY . /src
RUN /opt/voicefed/bin/pip install --no-cache-dir '/src[postgres]'

FROM python:3.11-slim-bookworm
RUN groupadd --gid 10001 voicefed \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/voicefed --shell /usr/sbin/nologin voicefed \
 && install -d -o 10001 -g 10001 -m 700 /var/lib/voicefed /files
COPY --from=build /opt/voicefed /opt/voicefed
ENV PATH=/opt/voicefed/bin:$PATH \
    HOME=/var/lib/voicefed \
    VOICEFED_CACHE=/var/lib/voicefed/cache \
    VOICEFED_SERVER_DIR=/var/lib/voicefed/coordinator \
    VOICEFED_CLIENT_DIR=/var/lib/voicefed/site \
    VOICEFED_SERVER_LOG_FORMAT=json \
    VOICEFED_CLIENT_LOG_FORMAT=json \
    VOICEFED_DASHBOARD_LOG_FORMAT=json
USER 10001:10001
WORKDIR /files
CMD ["voicefed", "--help"]
