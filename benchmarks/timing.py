"""Timing calls, and saying how the times compare with their targets."""

import statistics
import time


def seconds(call, *arguments):
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def summary(times):
    p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
    return f"{statistics.median(times) * 1000:.2f} ms (p95 {p95 * 1000:.2f})"


def verdict(value, *, at_most=None, at_least=None):
    is_met = value <= at_most if at_least is None else value >= at_least
    target = f"at most {at_most}" if at_least is None else f"at least {at_least}"
    return f"{value:.3g}, target {target}: {'met' if is_met else 'MISSED'}"
