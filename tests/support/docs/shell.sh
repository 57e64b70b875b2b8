# The shell of a page's examples. It runs each script whose path it reads, and then prints an empty line.
set -eo pipefail

# A server goes to the background once it listens, as if the reader had opened a second terminal.
graphmem() {
  if [[ $1 != serve && $1 != demo || $* == *--no-serve* || $* == *--help* ]]; then
    command graphmem "$@"
    return
  fi
  _stop_server
  "$(type -P graphmem)" "$@" >"$DOCS_SCRATCH/server.log" 2>&1 &
  _server=$!
  until grep -q "/graphql" "$DOCS_SCRATCH/server.log" 2>/dev/null; do
    kill -0 $_server 2>/dev/null || { cat "$DOCS_SCRATCH/server.log"; return 1; }
    sleep 0.05
  done
  cat "$DOCS_SCRATCH/server.log"
}

_stop_server() {
  if [[ $_server ]] && kill $_server 2>/dev/null; then wait $_server || true; fi
  rm -f "$DOCS_SCRATCH/server.log"
}

while read -r _script; do
  source "$_script" </dev/null >"$DOCS_SCRATCH/output" 2>&1
  env -0 >"$DOCS_SCRATCH/environment"
  echo
done
