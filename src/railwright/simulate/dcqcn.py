"""Identical senders into one queue: the fluid model of DCQCN (Zhu et al., SIGCOMM 2015), with PFC and a finite buffer.

Rates are bytes per second on the wire.
"""

from collections import deque
from dataclasses import dataclass
from math import ceil, exp, expm1, inf, log1p

import numpy as np

from railwright.core.arrays import Reals
from railwright.model.catalog.software import Ecn

_MBPS = 1e6 / 8
_MIN_RATE = 1 * _MBPS
_STEPS_PER_LOOP = 8
"""Time steps per feedback delay, or per interval between two rate cuts if that is shorter."""


@dataclass(frozen=True)
class Nic:
    """The paper's symbols are τ, τ', g, T, B, F and R_AI, in this order."""

    title: str
    cut_s: float
    alpha_s: float
    gain: float
    timer_s: float
    counter_bytes: float
    fast_rounds: int
    increase: float
    keeps_target: bool = False
    """Whether the target rate survives consecutive cuts, so that the NIC recovers to the rate before them."""


NICS = {
    "connectx": Nic("ConnectX's defaults", 4e-6, 1e-6, 1 / 256, 300e-6, 32_767 * 64, 1, 5 * _MBPS, True),
    "paper": Nic("the DCQCN paper's settings for 40G", 50e-6, 55e-6, 1 / 256, 55e-6, 10e6, 5, 40 * _MBPS),
}


@dataclass(frozen=True)
class Pause:
    """PFC thresholds, as depths of the whole queue, to which every ingress port adds equally."""

    stop_bytes: float
    resume_bytes: float
    delay_s: float
    """The time from reaching the pause threshold to the arrival of the last byte."""


@dataclass(frozen=True)
class Bottleneck:
    senders: int
    sender_rate: float
    drain_rate: float
    feedback_s: float
    packet_bytes: int
    ecn: Ecn
    full_bytes: float = inf
    """What arrives beyond this depth is dropped."""
    pause: Pause | None = None
    inlet_rate: float = inf
    """The total rate of the ports that feed the queue."""


@dataclass(frozen=True, eq=False)
class Trace:
    """One value per time step. The queue depth is that at the end of the step."""

    step_s: float
    queue_bytes: Reals
    marked: Reals
    sender_rate: Reals
    """What DCQCN allows one sender, paused or not."""
    delivered_rate: Reals
    paused: Reals
    dropped_bytes: Reals


def marking(ecn: Ecn, queue_bytes: float) -> float:
    if queue_bytes <= ecn.min_bytes:
        return 0.0
    if queue_bytes >= ecn.max_bytes:
        return 1.0
    return ecn.percent / 100 * (queue_bytes - ecn.min_bytes) / (ecn.max_bytes - ecn.min_bytes)


def run(bottleneck: Bottleneck, nic: Nic, duration_s: float, steps_per_loop: int = _STEPS_PER_LOOP) -> Trace:
    """Every sender starts at line rate, at the same moment, and never runs out of data."""
    lag = ceil(bottleneck.feedback_s / min(bottleneck.feedback_s, nic.cut_s) * steps_per_loop)
    step = bottleneck.feedback_s / lag
    pause = bottleneck.pause or Pause(inf, inf, 0)
    # A pause seldom takes a whole number of steps, and rounding that up would overrun headroom that is large enough.
    whole, part = divmod(pause.delay_s / step, 1)
    signals, orders = deque([(0.0, 0.0)] * lag), deque([0.0] * (int(whole) + 1), int(whole) + 2)
    rate = target = bottleneck.sender_rate
    alpha, queue, stopping, rows = 1.0, 0.0, False, []
    for _ in range(max(1, round(duration_s / step))):
        stopping = queue > (pause.resume_bytes if stopping else pause.stop_bytes)
        orders.append(float(stopping))
        paused = orders[0] * part + orders[1] * (1 - part)
        waiting = queue + min(bottleneck.senders * rate, bottleneck.inlet_rate) * (1 - paused) * step
        sent = min(waiting, bottleneck.drain_rate * step)
        queue = min(waiting - sent, bottleneck.full_bytes)
        marked = marking(bottleneck.ecn, queue)
        rows.append((queue, marked, rate, sent / step, paused, waiting - sent - queue))
        # Only a packet that leaves the queue can carry a mark.
        signals.append((marked, sent / step / bottleneck.senders / bottleneck.packet_bytes))
        rate, target, alpha = _react(nic, step, rate, target, alpha, *signals.popleft())
        rate, target = min(max(rate, _MIN_RATE), bottleneck.sender_rate), min(target, bottleneck.sender_rate)
    return Trace(step, *np.array(rows).T)


def _react(
    nic: Nic, step: float, rate: float, target: float, alpha: float, marked: float, packets_per_s: float
) -> tuple[float, float, float]:
    counter_s = nic.counter_bytes / rate
    if marked and packets_per_s:
        marks = marked * packets_per_s
        # No mark comes for a time t with the chance exp(-hazard * t).
        hazard = -log1p(-min(marked, 1 - 1e-12)) * packets_per_s
        cuts = min(-expm1(-hazard * nic.cut_s) / nic.cut_s, marks)
        noticed = min(-expm1(-hazard * nic.alpha_s), cuts * nic.alpha_s)
        by_timer, by_counter = hazard * nic.timer_s, hazard * counter_s
        timer, counter = marks / expm1(min(by_timer, 700)), marks / expm1(min(by_counter, 700))
        additive = timer * exp(-by_timer * nic.fast_rounds) + counter * exp(-by_counter * nic.fast_rounds)
        resets = cuts * exp(-min(by_timer, by_counter)) if nic.keeps_target else cuts
    else:
        cuts = noticed = resets = 0.0
        timer, counter = 1 / nic.timer_s, 1 / counter_s
        additive = timer + counter
    gap = target - rate
    return (
        rate + step * (gap * (timer + counter) - rate * alpha * cuts) / 2,
        target + step * (nic.increase * additive - gap * resets),
        alpha + step * nic.gain / nic.alpha_s * (noticed - alpha),
    )
