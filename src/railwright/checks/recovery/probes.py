"""A design's out-of-band access (management ports, BMCs, consoles), and the script that tries each."""

import polars as pl

from railwright.checks import probes
from railwright.checks.check import Stage
from railwright.evidence.design_index import DesignIndex
from railwright.intent import Intent
from railwright.intent.addressing import OUT_OF_BAND
from railwright.model.design.tables import ALL_SWITCH_ROLES, look_up
from railwright.nos import switch_systems

SETTINGS = probes.SETTINGS | {
    "BMC_CA": ("", "A PEM file with the authority that signed the BMCs' certificates. Empty: the system's."),
    "CONSOLE_USER": ("", "Who logs in to the console servers, with a key. Empty: admin."),
}
_AT_ONCE, _CONSOLES_AT_ONCE, _LOGIN_S, _PROMPT_S = 64, 8, 20, 12
"""An SSH server drops connections once ten wait to log in, and one console server takes many in a row."""

_SCRIPT = rf"""run=$(new_run "recovery-$batch") || exit
reach() {{
  local source
  source=$(ip -4 route get "$1" 2> /dev/null | sed -n 's/.* src \([0-9.]*\).*/\1/p')
  shown ping -n -q -c 3 -i 0.3 -W 2 ${{source:+-I "$source"}} "$1"
}}
root() {{
  shown curl -q -sS --noproxy '*' -m {_LOGIN_S} "${{@:3}}" -o /dev/null -w 'http_code=%{{http_code}}' \
    --resolve "$2:443:$1" "https://$2/redfish/v1/"
}}
redfish() {{
  local said
  said=$(root "$1" "$2" ${{BMC_CA:+--cacert "$BMC_CA"}})
  printf '%s\n\n' "$said"
  # Redfish's root needs no login, so a BMC whose certificate is not trusted is told nothing. It counts as unverified.
  [[ $said != *'exit status 60'* ]] || root "$1" "$2" --insecure
}}
login() {{ shown timeout {_LOGIN_S} "${{ssh[@]}}" -n "$1" "$2"; }}
console() {{
  # Ctrl-U comes first, so that Enter runs nothing that someone left half typed.
  {{ sleep 3; printf '\025\r'; sleep 3; }} |
    shown timeout {_PROMPT_S} "${{ssh[@]}}" -tt -l "${{CONSOLE_USER:-admin}}+$2" "$1"
}}
each {_AT_ONCE} recovery/ports.tsv reach > "$run/ping.txt"
[ ! -s recovery/bmcs.tsv ] || each {_AT_ONCE} recovery/bmcs.tsv redfish > "$run/redfish.txt"
[ ! -s recovery/logins.tsv ] || each {_AT_ONCE} recovery/logins.tsv login > "$run/logins.txt"
[ ! -s recovery/consoles.tsv ] || each {_CONSOLES_AT_ONCE} recovery/consoles.tsv console > "$run/consoles.txt"
"""


def ports(intent: Intent) -> pl.DataFrame:
    """Every management address, with its `name`, the `switch` that it is cabled to, and its expected `service`."""
    design = intent.design
    rows = intent.addressing.bridged.filter("host", pl.col("network").is_in(OUT_OF_BAND))
    rows = look_up(rows.select("device", "ip", port="interface"), intent.names.select("ip", "name"), "ip")
    rows = look_up(rows, design.devices.select("device", "role", "os"), "device")
    rows = look_up(rows, design.links.select(device="a_device", port="a_port", switch="b_device"), ["device", "port"])
    hostname_commands = {system.name: system.hostname_command for system in switch_systems()}
    takes_ssh = pl.col("role").is_in([*ALL_SWITCH_ROLES, "nvlink-switch"])
    return rows.with_columns(
        name=pl.col("name") + f".{intent.servers.domain}",
        service=pl.when(pl.col("port").str.ends_with("bmc"))
        .then(pl.lit("redfish"))
        .when(takes_ssh)
        .then(pl.lit("ssh")),
        asks=pl.col("os").replace_strict(hostname_commands, default="hostname").fill_null("hostname"),
    )


def consoles(intent: Intent, managed: pl.DataFrame) -> pl.DataFrame:
    """Each console cable, with its server's `ip`, and the `number` of its port."""
    servers = managed.select("ip", server="device").unique("server", keep="first")
    rows = look_up(intent.design.consoles, servers, "server")
    return rows.with_columns(number=pl.col("port").str.extract(r"(\d+)\D*$").cast(pl.Int64))


def stages(site: DesignIndex, nodes: pl.Series) -> list[Stage]:
    if not site.intent:
        return []
    in_batch, all_ports = pl.col("device").is_in(probes.batch_devices(site, nodes).implode()), ports(site.intent)
    managed, cords = all_ports.filter(in_batch), consoles(site.intent, all_ports).filter(in_batch).drop_nulls("ip")
    bmcs, shells = managed.filter(service="redfish"), managed.filter(service="ssh")
    lists = {
        "ports": managed.select("ip").rows(),
        "bmcs": bmcs.select("ip", "name").rows(),
        "logins": shells.select("ip", "asks").rows(),
        "consoles": [(ip, f"port{number:02}") for ip, number in cords.select("ip", "number").rows()],
    }
    waits_s = (3 * managed.height + _LOGIN_S * (bmcs.height + shells.height)) / _AT_ONCE
    return [
        Stage(
            "recovery",
            "Every management port, BMC and console. Run it on the recovery network",
            f"batch={probes.batch_name(nodes)}\n{probes.SHOWN}{probes.EACH}{probes.SSH}{_SCRIPT}",
            {f"recovery/{name}.tsv": probes.tsv(rows) for name, rows in lists.items()},
            minutes=2 + int(waits_s + _PROMPT_S * cords.height / _CONSOLES_AT_ONCE) // 60,
        )
    ]
