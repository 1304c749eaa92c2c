# A whole federation on one machine, for a trial. Whoever runs it can read every site's data and masks.
# TRIAL is a folder with study.toml, harbour.csv, north.csv and south.csv, all readable by user 7440.
# docs/deployment.md has the commands.
name: mergeworth

x-member: &member
  image: mergeworth
  pull_policy: never
  entrypoint: [sh, /join.sh]
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-members: &members
  MEMBERS: coordinator harbour analyst north south
  POST: /post

services:
  coordinator:
    <<: *member
    command: [coordinator]
    environment:
      <<: *members
      MEMBER: coordinator
      INIT: --role coordinator --address coordinator:7440
    volumes: [coordinator:/node, post:/post, ./join.sh:/join.sh:ro]

  harbour:
    <<: *member
    command: [host]
    environment:
      <<: *members
      MEMBER: harbour
      INIT: --role host --address harbour:7441 --data /patients.csv --study /study.toml
    volumes:
      - harbour:/node
      - post:/post
      - ./join.sh:/join.sh:ro
      - ${TRIAL:?name the folder that holds the study and the tables}/harbour.csv:/patients.csv:ro
      - ${TRIAL}/study.toml:/study.toml:ro

  # It joins, and exits. Its commands are given with `docker compose run`.
  analyst:
    <<: *member
    command: [federation, show, /post/federation.toml]
    restart: "no"
    environment:
      <<: *members
      MEMBER: analyst
      INIT: --role analyst --host harbour
    volumes: [analyst:/node, post:/post, ./join.sh:/join.sh:ro, "${TRIAL}/study.toml:/study.toml:ro"]

  north:
    <<: *member
    command: [candidate]
    environment:
      <<: *members
      MEMBER: north
      INIT: --role candidate --data /patients.csv
    volumes:
      - north:/node
      - post:/post
      - ./join.sh:/join.sh:ro
      - ${TRIAL}/north.csv:/patients.csv:ro
      - ${TRIAL}/study.toml:/study.toml:ro

  south:
    <<: *member
    command: [candidate]
    environment:
      <<: *members
      MEMBER: south
      INIT: --role candidate --data /patients.csv
    volumes:
      - south:/node
      - post:/post
      - ./join.sh:/join.sh:ro
      - ${TRIAL}/south.csv:/patients.csv:ro
      - ${TRIAL}/study.toml:/study.toml:ro

networks:
  default:
    internal: true

volumes: {coordinator: {}, harbour: {}, analyst: {}, north: {}, south: {}, post: {}}
