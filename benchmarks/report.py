"""The measured times, losses and memory as Markdown tables, for the terminal and for docs/benchmarks.md."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import geometric_mean, median

from benchmarks.workloads import ALONE, COLD, INDICATORS, LONGER, SMALLER, WARM, WORKLOADS, by_case
from boostlib.workbook.timings import Record, duration, gains, provenance, ratios, rounded, spread

PEERS = ("LightGBM", "XGBoost", "scikit-learn")
LIBRARIES = ("boostlib", "XGBoost", "LightGBM")
UNTUNED = ("boostlib", "LightGBM", "XGBoost")
MARK = "<!-- The rest is written by python -m benchmarks --publish. -->"
LATER = "later_round_seconds"


def values(run: Record, field: str = "seconds") -> list[float]:
    """The field in each repeat, or nothing if the run does not have it."""
    return [result[field] for result in run["results"] if field in result]


def per_round(run: Record) -> list[float]:
    return [seconds / run["settings"]["n_estimators"] for seconds in values(run)]


def title(name: str, work: Record) -> str:
    return WORKLOADS[name].title + (f" (scaled by {work['scale']:g})" if work["scale"] < 1 else "")


def speed(runs: Record, other: str) -> list[float]:
    """The other run's time over boostlib's, in each repeat."""
    return ratios(values(runs[other]), values(runs["boostlib"]))


def quicker_peer(runs: Record) -> str:
    return min((peer for peer in PEERS if peer in runs), key=lambda peer: median(values(runs[peer])))


def marked(text: str, repeats: list[float]) -> str:
    """The `text` of a speed, with a note in bold if its median over the `repeats` is below 1."""
    return f"{text}, **slower**" if median(repeats) < 1 else text


def speed_cell(repeats: list[float]) -> str:
    return marked(spread(repeats), repeats)


def speeds(runs: Record) -> Iterator[tuple[str, list[float]]]:
    """Yield the label of each comparison with a peer, and boostlib's speed in each repeat."""
    for peer in (peer for peer in PEERS if peer in runs):
        ours, theirs = runs["boostlib"], runs[peer]
        yield peer, speed(runs, peer)
        if values(theirs, LATER):
            yield f"{peer}, a later round", ratios(values(theirs, LATER), values(ours, LATER))
        if LONGER in runs:
            each = per_round(theirs)
            yield f"{peer}, per round of a 20-round fit", ratios(each, per_round(runs[LONGER]))
            if later := values(runs[LONGER], LATER):
                yield f"{peer}, a later round of a 20-round fit", ratios(each, later)


def costs(name: str, runs: Record) -> Iterator[list[str]]:
    """Yield a label and a figure for each cost: memory, growth with the rows, latency and compilation."""

    def ratio(above: str, below: str, field: str) -> str:
        return spread(ratios(values(runs[above], field), values(runs[below], field)))

    def added(run: str) -> list[float]:
        return [result["peak_mb"] - result["before_mb"] for result in runs[run]["results"]]

    if name == "recipe":
        yield ["Peak memory, against LightGBM's", ratio("boostlib", "LightGBM", "peak_mb")]
    if name == "dense":
        yield ["Memory added, against LightGBM's", spread(ratios(added("boostlib"), added("LightGBM")))]
    if name == "predict-row":
        yield ["Time", spread([1e6 * seconds for seconds in values(runs["boostlib"])], " µs")]
    if SMALLER in runs:
        yield ["Ten times the rows: time", ratio("boostlib", SMALLER, "seconds")]
        yield ["Ten times the rows: peak memory", ratio("boostlib", SMALLER, "peak_mb")]
        if min(added(SMALLER)) > 0:  # a trial may be too small to add any
            yield ["Ten times the rows: memory added", spread(ratios(added("boostlib"), added(SMALLER)))]
    if COLD in runs:
        yield [COLD.capitalize(), spread(values(runs[COLD]), " s")]
        yield [WARM.capitalize(), spread(values(runs[WARM]), " s")]
        yield ["Importing boostlib, before the fit", spread(values(runs[WARM], "import_seconds"), " s")]


def details(runs: Record) -> Iterator[list[str]]:
    forms = {"seconds": duration, LATER: duration, "system_seconds": "{:.1f} s".format}
    forms |= {"peak_mb": "{:,.0f} MB".format, "error": "{:.2%}".format}
    forms |= {"loss": "{:#.4g}".format, "leaves": "{:,.0f}".format}
    for name, run in runs.items():
        found = ((form, values(run, field)) for field, form in forms.items())
        yield [name, *(form(median(repeats)) if repeats else "" for form, repeats in found)]


def table_speeds(cases: Record) -> list[str]:
    """The speed against the quicker peer on each table, and then the geometric mean of those speeds."""
    each = [speed(runs, quicker_peer(runs)) for runs in cases.values()]
    means = [geometric_mean(repeat) for repeat in zip(*each, strict=True)]
    return [*(marked(f"{rounded(median(repeats))}×", repeats) for repeats in each), speed_cell(means)]


def side_by_side(cases: Record, field: str, form: Callable[[float], str]) -> list[str]:
    """A cell for each table, with every library's median."""
    return [
        " / ".join(form(median(values(runs[name], field))) if name in runs else "-" for name in LIBRARIES)
        for runs in cases.values()
    ]


def grids(record: Record) -> tuple[str, str]:
    """The speeds on real tables, and the times and losses behind them.

    Each has a row for each workload and a column for each data set. Workloads on the same data share a grid.
    """
    groups: dict[tuple[str, ...], Record] = {}
    for name, work in record.items():
        groups.setdefault(tuple(by_case(work["runs"])), {})[name] = work
    fast, every = [], []
    for tables, works in groups.items():
        summary, times, losses = [], [], []
        for name, work in works.items():
            cases, label = by_case(work["runs"]), title(name, work)
            summary.append([label, *table_speeds(cases)])
            times.append([label, *side_by_side(cases, "seconds", lambda seconds: rounded(1000 * seconds))])
            losses.append([label, *side_by_side(cases, "loss", "{:#.4g}".format)])
        fast.append(table(["Work", *tables, "Geometric mean"], summary))
        every += [table(["Milliseconds", *tables], times), table(["Test loss", *tables], losses)]
    return "\n\n".join(fast), "\n\n".join(every)


def thread_rows(name: str, work: Record) -> list[list[str]]:
    rows = []
    for case, runs in by_case(work["runs"]).items():
        time = duration(median(values(runs["boostlib"])))
        rows.append([case, time, speed_cell(speed(runs, ALONE)), speed_cell(speed(runs, "XGBoost"))])
    return labelled(title(name, work), rows)


def categories_table(work: Record) -> str:
    """For each frame: boostlib's test loss, its ratios to one-hot encoding's and LightGBM's, and the speed."""
    rows, figures = [], []
    for case, runs in by_case(work["runs"]).items():
        ours, *others = (median(values(runs[name], "loss")) for name in ("boostlib", INDICATORS, "LightGBM"))
        figures.append([*(ours / other for other in others), median(speed(runs, "LightGBM"))])
        rows.append([case, f"{ours:#.4g}"])
    figures.append([geometric_mean(column) for column in zip(*figures, strict=True)])
    rows.append(["Geometric mean", ""])
    for row, (over_indicators, over_peer, times) in zip(rows, figures, strict=True):
        row += [f"{over_indicators:.3f}", f"{over_peer:.3f}", marked(f"{rounded(times)}×", [times])]
    return table(
        ["Table", "Test loss", "Ratio to one-hot", "Ratio to LightGBM", "Speed against LightGBM"], rows
    )


def against_catboost(work: Record) -> dict[str, list[float]]:
    """For each table, as ratios to CatBoost's: each other library's test loss, and AutoBoost's time and CPU time."""
    figures = {}
    for case, runs in by_case(work["runs"]).items():
        compared = [(name, "loss") for name in UNTUNED] + [
            ("boostlib", "seconds"),
            ("boostlib", "cpu_seconds"),
        ]
        figures[case] = [
            median(ratios(values(runs[name], field), values(runs["CatBoost"], field)))
            for name, field in compared
        ]
    return figures


def untuned_tables(record: Record) -> tuple[str, str]:
    """AutoBoost against CatBoost: a summary with a row for each set of tables, and the rows behind it."""
    summary, every = [], []
    for name, work in record.items():
        figures, cases = against_catboost(work), by_case(work["runs"])
        means = [f"{geometric_mean(column):.3f}" for column in zip(*figures.values(), strict=True)]
        worst = max(figures, key=lambda case: figures[case][0])
        wins = sum(row[0] < 1 for row in figures.values())
        ours, theirs = (
            sum(median(values(runs[library])) for runs in cases.values())
            for library in ("boostlib", "CatBoost")
        )
        summary.append([
            title(name, work), f"{wins} of {len(figures)}", means[0], f"{figures[worst][0]:.3f} ({worst})",
            *means[1:4], f"{duration(ours)} / {duration(theirs)}",
        ])  # fmt: skip
        rows = [
            [case, *(f"{ratio:.3f}" for ratio in row), duration(median(values(cases[case]["boostlib"])))]
            for case, row in figures.items()
        ]
        every += labelled(title(name, work), rows)
    loss, others = "AutoBoost's loss", ["LightGBM's loss", "XGBoost's loss", "AutoBoost's time"]
    return (
        table(["Tables", "Won", loss, "Worst table", *others, "Total time / CatBoost's"], summary),
        table(["Tables", "Table", loss, *others, "AutoBoost's CPU time", "Time of its fit"], every),
    )


def report(record: Record) -> str:
    on_tables, untuned, threads, fast, costly, every = {}, {}, [], [], [], []
    categories = ""
    for name, work in record.items():
        runs, label = work["runs"], title(name, work)
        case, first = next(iter(by_case(runs).items()))
        if INDICATORS in first:
            categories = categories_table(work)
        elif "CatBoost" in first:
            untuned[name] = work
        elif ALONE in first:
            threads += thread_rows(name, work)
        elif case:
            on_tables[name] = work
        elif name != "ladder":
            fast += labelled(label, [[peer, speed_cell(repeats)] for peer, repeats in speeds(runs)])
            costly += labelled(label, list(costs(name, runs)))
            every += labelled(label, list(details(runs)))
    table_speed, table_details = grids(on_tables)
    untuned_summary, untuned_details = untuned_tables(untuned)
    fields = ["Time", "A later round", "System time", "Peak memory", "Test error", "Test loss", "Leaves"]
    sections = {
        "Speed on real tables, against the quicker peer": table_speed,
        "AutoBoost against CatBoost's defaults": untuned_summary,
        "Categories": categories,
        "Speed on other work": table(["Work", "Against", "boostlib's speed"], fast),
        "Memory, growth, latency and compilation": table(["Work", "Cost", "boostlib"], costly),
        "Threads": table(
            ["Work", "Case", "Time", "Speed against one thread", "Speed against XGBoost"], threads
        ),
        f"Every run on real tables: {' / '.join(LIBRARIES)}": table_details,
        "AutoBoost against CatBoost's defaults, table by table": untuned_details,
        "Every other run": table(["Work", "Run", *fields], every),
        "Steps": steps_table(record["ladder"]) if "ladder" in record else "",
        "Conditions": provenance(record.values()),
    }
    return "\n\n".join(f"### {heading}\n\n{text}" for heading, text in sections.items() if text)


def steps_table(ladder: Record) -> str:
    return table(["Step", "Task", "Before", "After", "Speed"], gains(ladder).reset_index().to_numpy())


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table, or nothing if there are no rows."""
    lines = ["| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows]]
    return "\n".join(lines) if lines[2:] else ""


def labelled(label: str, rows: list[list[str]]) -> list[list[str]]:
    return [["" if i else label, *row] for i, row in enumerate(rows)]


def with_report(page: str, record: Record) -> str:
    """The manual's page, with everything after its mark written anew. Chapter 12 shows the `ladder`."""
    workloads = {name: work for name, work in record.items() if name != "ladder"}
    return f"{page[: page.index(MARK)]}{MARK}\n\n{report(workloads)}\n"
