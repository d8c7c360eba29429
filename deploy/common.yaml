# What the services of both compose files share.
services:
  hardened:
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    restart: unless-stopped
    logging:
      driver: local # which rotates
    healthcheck:
      interval: 30s
      timeout: 30s
      retries: 3
      start_period: 2m
      start_interval: 3s

  voicefed:
    extends: hardened
    image: voicefed
    pull_policy: never # the name is local, and no registry's image may stand in for it
    user: "10001:10001"
    tmpfs: [/tmp]
    ulimits:
      core: 0 # a dump would hold keys and recordings
