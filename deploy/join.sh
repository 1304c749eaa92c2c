#!/bin/sh
# The Compose file's entry point: join the federation if this member has not yet, then run the command given.
# The shared folder POST stands in for e-mail and the phone. Only cards and the federation file pass through it.
set -eu

await() {
  for _ in $(seq 300); do
    [ -e "$1" ] && return
    sleep 1
  done
  echo "error: $1 never came. Start every service." >&2
  exit 1
}

post() {
  cat > "$POST/$1.part"
  mv "$POST/$1.part" "$POST/$1"
}

if [ ! -e "$MERGEWORTH_CONFIG/federation.toml" ]; then
  # shellcheck disable=SC2086 # INIT is a list of options
  [ -e "$MERGEWORTH_CONFIG/config.toml" ] || mergeworth init "$MERGEWORTH_CONFIG" --name "$MEMBER" $INIT
  post "$MEMBER.card" < "$MERGEWORTH_CONFIG/card.toml"
  if [ "$MEMBER" = coordinator ]; then
    for member in $MEMBERS; do await "$POST/$member.card"; done
    built=$(mergeworth federation build "$POST"/*.card --out "$POST/federation.toml")
    echo "$built" | sed -n 's/^Fingerprint: //p' | post fingerprint
  fi
  await "$POST/fingerprint"
  mergeworth federation accept "$POST/federation.toml" --fingerprint "$(cat "$POST/fingerprint")"
fi >&2
exec mergeworth "$@"
