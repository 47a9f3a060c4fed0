#!/usr/bin/env bash
# Runs a command with a PostgreSQL server and an S3-compatible one (SeaweedFS) of its own, on loopback.
# It installs them if they are missing, with apt-get and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
. scripts/tools.sh

compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_debian postgresql
install_conda seaweedfs

folder=$(mktemp -d --tmpdir="${SERVICES_DIR:-/tmp}")
chmod 755 "$folder"
read -r postgres_port s3 master volume filer s3_rpc master_rpc volume_rpc filer_rpc < <(free_ports 9)

# PostgreSQL will not run as root.
as_postgres=()
mkdir "$folder/postgres" "$folder/s3"
if [ "$(id -u)" = 0 ]; then
    as_postgres=(runuser -u postgres --)
    chown postgres "$folder/postgres"
fi
programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
pg_ctl=("${as_postgres[@]}" env -C / "$programs/pg_ctl" --silent --pgdata "$folder/postgres" --log "$folder/postgres/log")

stop() {
    "${pg_ctl[@]}" stop --mode immediate || true
    [ -z "${weed:-}" ] || { kill -KILL "$weed" && wait "$weed"; } 2>/dev/null || true
    rm -rf "$folder"
}
trap stop EXIT

"${pg_ctl[@]}" init --options '--auth trust --username postgres --encoding UTF8 --no-sync'
cat >>"$folder/postgres/postgresql.conf" <<END
listen_addresses = '127.0.0.1'
port = $postgres_port
unix_socket_directories = ''
max_connections = 300
END
"${pg_ctl[@]}" start

export AWS_ACCESS_KEY_ID=tests AWS_SECRET_ACCESS_KEY=only-for-tests AWS_ALLOW_HTTP=true AWS_ENDPOINT=http://127.0.0.1:$s3
export NO_PROXY=127.0.0.1 no_proxy=127.0.0.1
target/tools/seaweedfs/bin/weed server -dir "$folder/s3" -ip 127.0.0.1 -ip.bind 127.0.0.1 -master.volumeSizeLimitMB 256 \
    -master.telemetry=false -volume.max 0 -master.port "$master" -master.port.grpc "$master_rpc" \
    -volume.port "$volume" -volume.port.grpc "$volume_rpc" -filer.port "$filer" -filer.port.grpc "$filer_rpc" \
    -s3 -s3.port "$s3" -s3.port.grpc "$s3_rpc" -s3.port.iceberg 0 >"$folder/s3.log" 2>&1 &
weed=$!
put() {
    curl --silent --fail --output /dev/null --retry 60 --retry-delay 1 --retry-all-errors --request PUT --data '' \
        --aws-sigv4 aws:amz:us-east-1:s3 --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
        --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$AWS_ENDPOINT/$1" || { cat "$folder/s3.log" >&2; exit 1; }
}
put skillkeep

export SKILLKEEP_TEST_POSTGRES=postgres://postgres@127.0.0.1:$postgres_port/postgres SKILLKEEP_TEST_BUCKET=s3://skillkeep
# For the fault run, which restarts it.
export SKILLKEEP_TEST_PG_CTL=${pg_ctl[*]}
"$@"
