#!/usr/bin/env bash
# Sourced by the scripts that need a server of their own, from the project's
# root. The server and its folder go when the script ends, however it ends.

siglane=build/bin/siglane
server_pid=
folder=

clean_up() {
  if [[ -n $server_pid ]]; then
    kill "$server_pid" 2>/dev/null || true
    wait "$server_pid" || true
  fi
  [[ -z $folder ]] || rm -rf "$folder"
}

# Makes the server's folder with a new key, "throwaway", and points the commands
# at its socket.
prepare_server() {
  trap clean_up EXIT
  # Not $TMPDIR, which may be too long for a socket's path.
  folder=$(mktemp -d /tmp/siglane.XXXXXXXX)
  export SIGLANE_SERVER=unix:$folder/socket

  mkdir "$folder/keys"
  "$siglane" keygen "$folder/keys/throwaway.pem" \
    --public-key "$folder/public.pem" >/dev/null
}

# Arguments go to `siglane serve`.
start_server() {
  [[ -n $folder ]] || prepare_server
  "$siglane" serve --keys "$folder/keys" --listen "$SIGLANE_SERVER" \
    --metrics-listen none --allow-unlocked-memory "$@" >"$folder/log" 2>&1 &
  server_pid=$!

  local deadline=$((SECONDS + 30))
  until [[ -S $folder/socket ]] && "$siglane" keys >/dev/null 2>&1; do
    if ! kill -0 "$server_pid" 2>/dev/null || ((SECONDS > deadline)); then
      echo "The server did not start:" >&2
      cat "$folder/log" >&2
      exit 1
    fi
    sleep 0.05
  done
}
