"""The results as a table and as a chart: python -m bench.report results.json [chart.svg]"""

import json
import sys
from html import escape
from pathlib import Path

from .runs import Result

OURS, PEERS = "#0b6bcb", "#a3acb8"


def timed(results: Result, workload: str) -> list[Result]:
    rows = [row for row in results["results"] if row["workload"] == workload and "error" not in row]
    return sorted(rows, key=lambda row: row["us_per_step"])


def rival(row: Result, rows: list[Result]) -> Result | None:
    """The fastest peer: in float32 for a float32 row, and else in any precision."""
    peers = (peer for peer in rows if not peer["ours"])
    return next((peer for peer in peers if row["precision"] != "f32" or peer["precision"] == "f32"), None)


def table(results: Result) -> str:
    lines = [f"{results['machine']}. Microseconds a step: the median over whole epochs, and their range."]
    for workload, title in results["workloads"].items():
        rows = timed(results, workload)
        lines += ["", title]
        for row in rows:
            spread = f"{row['us_per_step_min']:.2f} to {row['us_per_step_max']:.2f}"
            line = f"  {row['name']:20} {row['precision']:5} {row['us_per_step']:9.2f}  {spread:22}"
            if not row["ours"]:
                line += f"loss {row['loss']:.3f}"
            elif peer := rival(row, rows):
                line += f"{peer['us_per_step'] / row['us_per_step']:.2f}x {peer['name']} {peer['precision']}"
                line += "" if peer["run"] == row["run"] else " (timed in another run)"
            lines.append(line.rstrip())
        for row in results["results"]:
            if row["workload"] == workload and "error" in row:
                lines.append(f"  {row['name']:20} {row['precision']:5} failed: {row['error']}")
    return "\n".join(lines)


def charted(rows: list[Result]) -> list[Result]:
    """Our tuned engines, and each library at its best in float32 and below it."""
    best: dict[tuple[str, bool], Result] = {}
    for row in rows:
        if row.get("engine") not in ("fused", "unfused"):
            best.setdefault((row["name"] if row["ours"] else row["version"], row["precision"] == "f32"), row)
    return list(best.values())


def chart(results: Result) -> str:
    """One panel of bars for each workload, each on a linear scale of its own."""
    left, longest, pitch = 190, 380, 22

    def text(x: float, y: int, words: str, style: str = "") -> str:
        return f'<text x="{x:.1f}" y="{y}" {style}>{escape(words)}</text>'

    parts = [
        text(16, 26, "Microseconds a training step; shorter is faster", 'font-size="16" font-weight="bold"')
    ]
    parts.append(text(16, 46, results["machine"], 'fill="#57606a"'))
    y = 56
    for workload, title in results["workloads"].items():
        rows = timed(results, workload)
        if not (bars := charted(rows)):
            continue
        parts.append(text(16, y + 24, title, 'font-weight="bold"'))
        y += 34
        for row in bars:
            width = longest * row["us_per_step"] / bars[-1]["us_per_step"]
            figure = (
                f"{row['us_per_step']:#.3g}" if row["us_per_step"] < 100 else f"{row['us_per_step']:,.0f}"
            )
            if row["ours"] and (peer := rival(row, rows)):
                figure += f" ({peer['us_per_step'] / row['us_per_step']:.1f}× the best peer)"
            parts.append(text(left - 8, y + 13, f"{row['name']}, {row['precision']}", 'text-anchor="end"'))
            colour = OURS if row["ours"] else PEERS
            parts.append(f'<rect x="{left}" y="{y}" width="{width:.1f}" height="17" fill="{colour}"/>')
            parts.append(text(left + width + 6, y + 13, figure))
            y += pitch
    size = f'width="760" height="{y + 14}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


if __name__ == "__main__":
    saved = json.loads(Path(sys.argv[1]).read_text())
    print(table(saved))
    if len(sys.argv) > 2:
        Path(sys.argv[2]).write_text(chart(saved), encoding="utf-8")
