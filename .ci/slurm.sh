#!/usr/bin/env bash
# A real one-node Slurm for the tests, on loopback only, with all of its state in DIR.
# It needs root and Debian's slurmctld, slurmd, slurm-client and munge.
#
#   .ci/slurm.sh start DIR && export SLURM_CONF=DIR/slurm.conf SVKIT_TEST_SLURM=1
#   .ci/slurm.sh stop DIR
set -euo pipefail
[ $# -eq 2 ] || { echo "usage: $0 start|stop DIR" >&2; exit 2; }
mkdir -p "$2"
dir=$(cd "$2" && pwd)
export SLURM_CONF=$dir/slurm.conf PATH=$PATH:/usr/sbin

write_conf() {
  local host ports
  host=$(hostname -s)
  # The daemons bind to whatever address their host's name has.
  if grep -qv '^127\.' <<<"$(getent ahostsv4 "$(hostname)")"; then
    echo "$0: $(hostname) must resolve to loopback only; see /etc/hosts" >&2
    exit 1
  fi
  read -r -a ports < <(python3 -c '
import socket
servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(server.getsockname()[1] for server in servers))')
  cat >"$SLURM_CONF" <<CONF
ClusterName=svkit
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=${ports[0]}
SlurmdPort=${ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$dir/munge.socket
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.own-pid
SlurmdPidFile=$dir/slurmd.own-pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
DefMemPerCPU=2000
KillWait=2
# Without cgroups, only these enforce --mem.
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=task=1
# The node claims more than the machine has, so that tests do not queue behind each other.
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000
PartitionName=main Nodes=$host Default=YES
PartitionName=short Nodes=$host MaxTime=5
CONF
}

daemon() {
  setsid "$@" </dev/null >"$dir/$1.log" 2>&1 &
  echo $! >"$dir/$1.pid"
}

# Retry a command for up to 30 s.
await() {
  for _ in $(seq 150); do
    if "$@" 2>/dev/null; then return 0; fi
    sleep 0.2
  done
  return 1
}

node_is_idle() { [ "$(timeout 5 sinfo -h -p main -o %t)" = idle ]; }
queue_is_empty() { [ -z "$(timeout 5 squeue -h)" ]; }
is_running() { grep -qaF "$dir" "/proc/$1/environ" 2>/dev/null; }
has_ended() { ! is_running "$1"; }

start() {
  stop
  write_conf
  # Slurm resolves no address at all on a machine whose only one is 127.0.0.1.
  if [ "$(ip -4 -o address | wc -l)" -lt 2 ]; then ip address add 127.0.0.2/8 dev lo; fi
  rm -rf "$dir/state" "$dir/spool" "$dir/munge.socket"
  mkdir "$dir/state" "$dir/spool"
  (umask 077 && head -c 128 /dev/urandom >"$dir/munge.key")
  daemon munged --foreground --force --key-file="$dir/munge.key" --socket="$dir/munge.socket" \
    --pid-file="$dir/munged.own-pid" --seed-file="$dir/munge.seed"
  if await test -S "$dir/munge.socket"; then
    daemon slurmctld -D
    daemon slurmd -D
    if await node_is_idle; then return 0; fi
  fi
  tail -n 20 "$dir"/*.log >&2
  stop
  echo "$0: Slurm did not start" >&2
  exit 1
}

stop() {
  local name pid
  for name in slurmd slurmctld munged; do
    [ -f "$dir/$name.pid" ] || continue
    pid=$(<"$dir/$name.pid")
    # The number in an old file may since have passed to another process.
    if is_running "$pid"; then
      if [ $name = slurmd ] && timeout 5 scancel --user=root; then await queue_is_empty || true; fi
      kill "$pid"
      await has_ended "$pid" || kill -9 "$pid"
    fi
    rm "$dir/$name.pid"
  done
}

case $1 in
  start) start ;;
  stop) stop ;;
  *) echo "$0: expected start or stop, not $1" >&2; exit 2 ;;
esac
