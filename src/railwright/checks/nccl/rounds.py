"""Rounds of nccl-tests, and the script that runs them. The runs of a round start together, on different GPUs."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from railwright.checks.check import Stage, host_list
from railwright.checks.job_zones import Zone
from railwright.core.text import label

PROGRAMS = {"all-reduce": "all_reduce_perf", "all-gather": "all_gather_perf", "all-to-all": "alltoall_perf"}
SIZE_BYTES = 8 * 2**30
ITERATIONS = 20
MINUTES = 10
SETTINGS = {
    "NCCL_TESTS": ("/opt/nccl-tests/build", "The folder of nccl-tests on every node: 2.17.6 or later, with MPI=1."),
    "NCCL_SRUN": ("--mpi=pmix", "More options of srun for nccl-tests, such as a container."),
    "NCCL_MINUTES": (str(MINUTES), "A run of nccl-tests is ended after this long."),
}

_FUNCTIONS = r"""read -ra launch <<< "$NCCL_SRUN"

# NCCL logs megabytes. This keeps what tells the adapters and each host's way to its GPUs, and all that is not its log.
shortened() {
  awk '!/^[^ ]+:[0-9]+:[0-9]+ \[[0-9]+\] NCCL INFO / { print; next }
    / via NET\// { split($1, from, ":"); way = (index($0, "GDRDMA") > 0) + (index($0, "(PCI)") > 0)
      if (!seen[from[1], way]++) print; next }
    /NCCL_IB_HCA set to|NCCL_MNNVL_ENABLE set by|NCCL version|Using network/ { if (!seen[$5 $6]++) print }'
}

# NAME LIST PROGRAM TASKS_A_NODE GPUS_A_TASK CYCLES [VARIABLE=VALUE...]. Starts a run for each line of LIST.
# With --average 3 the slowest rank counts, and the times of the rows show which runs overlapped.
start() {
  local name=$1 list=$2 program=$3 tasks=$4 gpus=$5 cycles=$6 tag nodes hosts folder
  shift 6
  echo "$name"
  while read -r tag nodes hosts; do
    folder=$(new_run "nccl-$name-$tag") || continue
    tr '\t' '\n' <<< "$hosts" > "$folder/hosts.txt"
    {
      echo "$program"
      srun --overlap --kill-on-bad-exit=1 --wait=0 --time="$NCCL_MINUTES" --nodes="$nodes" \
        --nodelist="$folder/hosts.txt" --ntasks=$((nodes * tasks)) --ntasks-per-node="$tasks" \
        --distribution=block --cpu-bind=none "${launch[@]}" \
        env TZ=UTC NCCL_DEBUG=WARN NCCL_DEBUG_SUBSYS=INIT,NET,ENV "$@" "$NCCL_TESTS/$program" \
        --minbytes @SIZE@ --maxbytes @SIZE@ --ngpus "$gpus" --iters @ITERATIONS@ --warmup_iters 5 --check 1 \
        --average 3 --run_cycles "$cycles" --report_timestamps 1 || echo "$name $tag failed." >&3
    } 3>&2 2>&1 < /dev/null | shortened > "$folder/nccl.txt" &
  done < "$list"
}
""".replace("@SIZE@", str(SIZE_BYTES)).replace("@ITERATIONS@", str(ITERATIONS))


@dataclass(frozen=True)
class Round:
    name: str
    op: str
    among: str
    """The name of the list of `runs`, which several rounds share."""
    runs: Sequence[Sequence[str]]
    gpus: range
    """Of each node."""
    groups: int = 1
    """Each run's ranks are dealt in turn to so many."""
    adapters: tuple[str, ...] = ()
    """Default: all."""
    by_node: bool = False
    """NVLink between nodes is turned off, so that they meet on the fabric."""
    logged: bool = False
    cycles: int = 3
    check: str = ""
    """That it serves."""

    def command(self, zone: Zone, per_node: int) -> str:
        """A task takes the GPU of its own number, so only a single task can be given others."""
        whole = len(self.gpus) == per_node
        settings = {
            "NCCL_TESTS_DEVICE": "" if whole else str(self.gpus[0]),
            "NCCL_TESTS_SPLIT": f"MOD {self.groups}" * (self.groups > 1),
            "NCCL_IB_HCA": f"={','.join(self.adapters)}" * bool(self.adapters),
            "NCCL_MNNVL_ENABLE": "0" * self.by_node,
            "NCCL_DEBUG": "INFO" * (self.logged or self.by_node),
        }
        shape = (per_node, 1) if whole else (1, len(self.gpus))
        words = (self.name, f"nccl/{zone.named(self.among)}.txt", PROGRAMS[self.op], *map(str, (*shape, self.cycles)))
        return shlex.join(("start", *words, *(f"{name}={value}" for name, value in settings.items() if value)))


def tags(runs: Sequence[Sequence[str]]) -> list[str]:
    """For the runs' folders. Another batch of racks gets other ones, and the same run gets the same one again."""
    return [f"{label(hosts[0])}-{sha256(repr(list(hosts)).encode()).hexdigest()[:6]}" for hosts in runs]


def stage(name: str, about: str, zone: Zone, rounds: Sequence[Round], lines: str, minutes: int) -> Stage:
    files = {
        f"nccl/{zone.named(among)}.txt": "".join(
            "\t".join((tag, str(len(hosts)), *hosts)) + "\n" for tag, hosts in zip(tags(runs), runs, strict=True)
        )
        for among, runs in {one.among: one.runs for one in rounds}.items()
    }
    hosts = f"nccl/{zone.named('hosts')}.txt"
    files[hosts] = host_list(zone.nodes)
    return Stage(zone.named(name), about, f"{_FUNCTIONS}\n{lines}", files, len(zone.nodes), hosts, minutes)


def in_turn(name: str, about: str, zone: Zone, rounds: Sequence[Round], per_node: int) -> Stage:
    lines = "".join(f"{one.command(zone, per_node)}\nwait\n" for one in rounds)
    return stage(name, about, zone, rounds, lines, MINUTES * len(rounds) + 5)
