"""Prints figures, with their ratios to the best peer and their targets."""

import shlex

from .model import Role


def print_commands(workload):
    for driver in workload.drivers:
        print(shlex.join(driver.command(workload)))


def print_figures(workload, figures):
    medians = {driver: figure.median(workload.unit) for driver, figure in figures.items()}
    peers = [d for d, median in medians.items() if d.role is Role.PEER and median is not None]
    best = (min if workload.lower_is_better else max)(peers, key=medians.get, default=None)

    print(f"{workload.name} ({workload.unit})")
    for driver, figure in figures.items():
        median = medians[driver]
        ratio = median / medians[best] if median is not None and best and medians[best] else None
        remarks = [
            "best peer" if driver is best else "",
            "reference" if driver.role is Role.REFERENCE else "",
            _verdict(driver.target, median, ratio),
            *(
                f"{_number(figure.median(unit))} {unit}"
                for unit in figure.samples
                if unit != workload.unit and figure.median(unit)
            ),
        ]
        value = "failed" if figure.failed else _number(median)
        times = "" if ratio is None else f"{_number(ratio)}x"
        line = f"  {driver.name:<28}{value:>14}{times:>10}   {', '.join(filter(None, remarks))}"
        print(line.rstrip())
    print(flush=True)


def _verdict(target, value, ratio):
    if target is None:
        return ""
    met = value is not None and target.met(value, ratio)
    return f"target {target}" + {True: " met", False: " MISSED", None: ""}[met]


def _number(value):
    if value is None:
        return "NA"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
