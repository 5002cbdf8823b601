"""What the test plan's probes print."""

from collections.abc import Iterator

SSH = "ssh -o StrictHostKeyChecking=yes -o UpdateHostKeys=no -o BatchMode=yes -o ConnectTimeout=8"
_PING_S = 0.2


def shown(command: str, output: str, exit_status: int = 0) -> str:
    status = f"\nexit status {exit_status}\n" if exit_status else ""
    return f"$ {command}\n{output}{status}\n"


def dig(server: str, name: str, kind: str, answer: str | None) -> str:
    data = f"{answer}." if kind == "PTR" else answer
    record = f";; ANSWER SECTION:\n{name}.\t300\tIN\t{kind}\t{data}\n\n" if answer else ""
    return (
        f";; Got answer:\n;; ->>HEADER<<- opcode: QUERY, status: {'NOERROR' if answer else 'NXDOMAIN'}, id: 4021\n"
        f";; flags: qr aa rd; QUERY: 1, ANSWER: {int(bool(answer))}, AUTHORITY: 0, ADDITIONAL: 0\n\n"
        f";; QUESTION SECTION:\n;{name}.\tIN\t{kind}\n\n{record}"
        f";; Query time: 0 msec\n;; SERVER: {server}#53({server}) (UDP)\n\n"
    )


def dig_unanswered(server: str) -> str:
    return f";; communications error to {server}#53: timed out\n;; no servers could be reached\n\n"


def time_query(server: str, answers: bool) -> str:
    result = "System clock wrong by 0.000012 seconds (ignored)" if answers else "Timeout reached"
    command = f"chronyd -Q -t 10 -f /dev/null server {server} iburst maxsamples 2"
    return shown(command, f"2026-01-01T01:00:00Z {result}\n2026-01-01T01:00:00Z chronyd exiting\n", int(not answers))


def _heading(source: str | None, target: str) -> str:
    origin = f"from {source} : " if source else ""
    return f"PING {target} ({target}) {origin}56(84) bytes of data.\n"


def short_ping(source: str, target: str, answers: bool) -> str:
    received, loss_percent = (3, 0) if answers else (0, 100)
    summary = f"3 packets transmitted, {received} received, {loss_percent}% packet loss, time 604ms\n"
    output = f"{_heading(source, target)}\n--- {target} ping statistics ---\n{summary}"
    return shown(f"ping -n -q -c 3 -i 0.3 -W 2 -I {source} {target}", output, int(not answers))


def timed_ping(source: str | None, target: str, span: tuple[float, float], gap: tuple[float, float]) -> Iterator[str]:
    """The lines of a ping that runs for `span` and gets no answer within `gap`. Each is a start and an end time."""
    yield _heading(source, target)
    for number in range(1, int((span[1] - span[0]) / _PING_S)):
        at_s = span[0] + number * _PING_S
        if gap[0] <= at_s < gap[1]:
            yield f"[{at_s + _PING_S:.6f}] no answer yet for icmp_seq={number}\n"
        else:
            yield f"[{at_s:.6f}] 64 bytes from {target}: icmp_seq={number} ttl=62 time=0.081 ms\n"
