#!/usr/bin/env bash
# A one-node Slurm cluster and a PostgreSQL server on loopback, for testing. Needs root and
# Debian's slurm-wlm, munge and postgresql. All state is in one folder, which `stop` removes.
#
#   scripts/cluster.sh run COMMAND...    start, run the command, stop
#   eval "$(scripts/cluster.sh start)"   sets SLURM_CONF and DROPSWEEP_TEST_POSTGRES
#   scripts/cluster.sh stop
set -euo pipefail

state=/run/dropsweep-cluster
postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
postgres_port=54329

# Runs one of PostgreSQL's programs as its own user, who may not be able to enter this folder.
as_postgres() {
  local program=$1
  shift
  (cd / && runuser -u postgres -- "$postgres_bin/$program" "$@")
}

start_postgres() {
  install -d -o postgres -m 700 "$state/postgres"
  install -o postgres -m 600 <(echo "$password") "$state/password"
  as_postgres initdb -D "$state/postgres" -U dropsweep \
    --auth=scram-sha-256 --pwfile="$state/password"
  as_postgres pg_ctl -D "$state/postgres" -l "$state/postgres/log" -w start \
    -o "-p $postgres_port -c listen_addresses=127.0.0.1 -k $state/postgres"
}

# Slurm's daemons authenticate each other through munge.
start_munge() {
  mungekey --create --keyfile="$state/munge.key"
  munged --force \
    --key-file="$state/munge.key" \
    --socket="$state/munge.socket" \
    --pid-file="$state/munge.pid" \
    --log-file="$state/munge.log" \
    --seed-file="$state/munge.seed"
}

write_slurm_conf() {
  cat >"$SLURM_CONF" <<CONF
ClusterName=dropsweep
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$(nproc)
PartitionName=debug Nodes=localhost Default=YES State=UP
CONF
}

# Fails after 30 seconds, and then shows the end of Slurm's logs.
wait_for_idle_node() {
  for _ in $(seq 30); do
    [ "$(sinfo -h -o %t)" = idle ] && return
    sleep 1
  done
  tail "$state"/slurm*.log
  return 1
}

start_slurm() {
  mkdir "$state/controller" "$state/node"
  start_munge
  write_slurm_conf
  slurmctld
  slurmd -N localhost
  wait_for_idle_node
}

start() {
  mkdir -m 755 "$state"
  password=$(od -An -N12 -tx1 /dev/urandom | tr -d ' ')
  export SLURM_CONF=$state/slurm.conf
  export DROPSWEEP_TEST_POSTGRES=postgresql://dropsweep:$password@127.0.0.1:$postgres_port/postgres
  start_postgres >&2
  start_slurm >&2
}

stop() {
  [ -d "$state" ] || return 0
  for daemon in slurmd slurmctld munge; do
    if [ -f "$state/$daemon.pid" ]; then
      kill "$(cat "$state/$daemon.pid")" || true
    fi
  done
  as_postgres pg_ctl -D "$state/postgres" -m fast stop >&2 || true
  sleep 1
  rm -rf "$state"
}

case "${1:-}" in
  start)
    start && echo "export SLURM_CONF=$SLURM_CONF DROPSWEEP_TEST_POSTGRES=$DROPSWEEP_TEST_POSTGRES"
    ;;
  stop)
    stop
    ;;
  run)
    trap stop EXIT
    start
    "${@:2}"
    ;;
  *)
    # The comment at the top of this file is the usage message.
    sed -n '2,7s/^# \?//p' "$0" >&2
    exit 2
    ;;
esac
