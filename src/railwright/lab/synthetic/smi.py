"""`nvidia-smi -q`, which two subjects read."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import NAMESPACE_OID, UUID, uuid5

from railwright.intent.tenancy import DEFAULT_PARTITION
from railwright.lab.synthetic.scene import Scene

DRIVER = "580.95.05"


@dataclass(frozen=True)
class Membership:
    cluster: UUID
    clique: int
    ready: bool = True


def pci(gpu: int) -> str:
    return f"{gpu:04x}:06:00.0"


def uuid(device: str, gpu: int) -> str:
    return f"GPU-{uuid5(NAMESPACE_OID, f'{device} {gpu}')}"


def cluster(domain: str) -> UUID:
    return uuid5(NAMESPACE_OID, str(domain))


def memberships(scene: Scene) -> dict[str, Membership]:
    """Each node's planned NVLink cluster and clique. Without tenants, every rack stays in its default partition."""
    design, intent = scene.site.design, scene.site.intent
    nodes = design.gpus.select("device", "nvlink_domain").unique(maintain_order=True).rows()
    if not nodes or design.platform.nvlink_domain != "rack":
        return {device: Membership(UUID(int=0), 0) for device, _ in nodes}
    partitions = intent.tenancy.partitions if intent and intent.tenancy.any else ()
    cliques = {node: partition.number for partition in partitions for node in partition.nodes}
    return {device: Membership(cluster(domain), cliques.get(device, DEFAULT_PARTITION)) for device, domain in nodes}


def missing(scene: Scene) -> set[str]:
    """The nodes that have lost their last GPU. Both subjects write this file, and the later one must keep that."""
    return {node for planted in scene.planted if planted.fault == "gpu-missing" for node in planted.subjects}


def query(device: str, gpus: range, member: Membership) -> str:
    def lines(indent: int, fields: Iterable[tuple[str, object]]) -> str:
        return "".join(f"{' ' * indent + key:<42}: {value}\n" for key, value in fields)

    state = [
        ("State", "Completed" if member.ready else "In Progress"),
        ("Status", "Success" if member.ready else "N/A"),
    ]
    fabric = lines(
        8,
        [
            *state,
            ("CliqueId", member.clique if member.ready else "N/A"),
            ("ClusterUUID", member.cluster if member.ready else "N/A"),
        ],
    )
    head = lines(0, [("Driver Version", DRIVER), ("CUDA Version", "13.0"), ("Attached GPUs", len(gpus))])
    for gpu in gpus:
        identity = lines(4, [("GPU UUID", uuid(device, gpu)), ("VBIOS Version", "97.10.4A.00.1F")])
        head += f"GPU 0000{pci(gpu).upper()}\n{identity}    Fabric\n{fabric}\n"
    return f"\n==============NVSMI LOG==============\n\n{head}"
