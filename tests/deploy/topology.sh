#!/usr/bin/env bash
# topology.sh BINARY: docker-compose.yml's services as processes, with its proxy's own settings. Run it with services.
set -euo pipefail
. scripts/tools.sh
skillkeep=$1
folder=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$folder"' EXIT
read -r one two proxy < <(free_ports 3)

export SKILLKEEP_DATABASE_URL=$SKILLKEEP_TEST_POSTGRES SKILLKEEP_DATA_DIR=$folder/data SKILLKEEP_URL=http://127.0.0.1:$proxy
SKILLKEEP_MASTER_KEY=$(head -c 32 /dev/urandom | base64) SKILLKEEP_OPERATOR_KEY=$(head -c 32 /dev/urandom | base64)
export SKILLKEEP_MASTER_KEY SKILLKEEP_OPERATOR_KEY SKILLKEEP_API_KEY=$SKILLKEEP_OPERATOR_KEY
"$skillkeep" serve --listen "127.0.0.1:$one" >/dev/null &
first=$!
"$skillkeep" serve --listen "127.0.0.1:$two" >/dev/null &
cat >"$folder/nginx.conf" <<END
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; client_body_temp_path .; proxy_temp_path .;
    $(sed "s/gateway-1:8080/127.0.0.1:$one/; s/gateway-2:8080/127.0.0.1:$two/; s/listen 8080/listen 127.0.0.1:$proxy/" deploy/nginx.conf)
}
END
/usr/sbin/nginx -p "$folder" -e /dev/null -c nginx.conf &
for port in "$one" "$two" "$proxy"; do
    curl --silent --fail --retry 60 --retry-delay 1 --retry-all-errors --output /dev/null "http://127.0.0.1:$port/readyz"
done

"$skillkeep" tenant create northwind --role vendor >/dev/null
SKILLKEEP_API_KEY=$("$skillkeep" key create northwind 2>/dev/null)
"$skillkeep" skill push examples/alert-triage >/dev/null
triage() { "$skillkeep" run alert-triage --case '{"unique_ports": 412, "syn_ratio": 0.91}' 2>&1 | grep escalate >/dev/null; }
for _ in 1 2 3 4; do triage; done
kill "$first"
wait "$first"
for _ in 1 2 3 4; do triage; done
"$skillkeep" audit verify >/dev/null
echo "Two gateways served through the proxy, and then one alone."
