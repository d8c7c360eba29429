# A site. It publishes no port, and cannot change a recording. See docs/deploy.md.
name: voicefed-site

services:
  site:
    extends: { file: ../common.yaml, service: voicefed }
    command: [voicefed-client, run]
    environment:
      VOICEFED_CLIENT_MANIFEST: /recordings/${MANIFEST:-recordings.csv}
      HTTPS_PROXY: # passed on if it is set
    volumes:
      - state:/var/lib/voicefed
      - { type: bind, source: ./files, target: /files }
      - { type: bind, source: "${RECORDINGS:?set it in .env}", target: /recordings, read_only: true }
    group_add: ["${RECORDINGS_GROUP:-10001}"] # the number of a group that may read them
    healthcheck:
      test: [CMD, voicefed-client, health]

volumes:
  state:
