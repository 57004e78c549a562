"""Draw the ratios of GPU runs: `python -m benchmarks.chart results.json ... > chart.svg`."""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

LABELS = {
    "gcn step": "GCN step, {}",
    "sage step": "GraphSAGE step, {}",
    "gat step": "GAT step, {}",
    "rgcn step": "R-GCN step, {}",
    "rgat step": "R-GAT step, {}",
    "sampled-epoch": "Sampled GraphSAGE epoch, {}",
    "epoch, collated": "Molecules, batched each step",
    "fit, 32 leaves, depth 5": "Boosting, depth 5, {}",
    "fit, 63 leaves, depth 6": "Boosting, depth 6, {}",
    "fit, 1,023 leaves, depth 10": "Boosting, depth 10, {}",
    "fit, 255 leaves, any depth": "Boosting, 255 leaves, {}",
}
PEERS = {"dgl": "DGL", "pyg": "PyG", "falcata": "Falcata"}
LEFT, SPAN, TOP, PITCH = 250, 400, 44, 24


def bars(results: list[dict[str, Any]]) -> list[tuple[str, float, str]]:
    """A label, a ratio and the peer of each."""
    compared, found = [result for result in results if "ratio" in result], []
    for op, name in ("spmm", "SpMM"), ("sddmm", "SDDMM"):
        if ratios := [result["ratio"] for result in compared if result["row"].startswith(op)]:
            found.append((f"{name}, mean of {len(ratios)}", statistics.geometric_mean(ratios), ""))
    for row, label in LABELS.items():
        for result in (result for result in compared if result["row"] == row):
            peer = PEERS[result["against"].split()[0]]
            found.append((label.format(result["workload"]), result["ratio"], peer))
    return found


def draw(title: str, rows: list[tuple[str, float, str]]) -> str:
    unit, bottom = SPAN / max(ratio for _, ratio, _ in rows), TOP + PITCH * len(rows)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {LEFT + SPAN + 90} {bottom + 26}"'
        ' font-family="sans-serif" font-size="13" fill="#24292f">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="24" font-size="15" font-weight="bold">{title}</text>',
    ]
    for i, (label, ratio, peer) in enumerate(rows):
        y, width = TOP + PITCH * i, round(unit * ratio)
        lines += [
            f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{label}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{width}" height="17" fill="#2f7d5b"/>',
            f'<text x="{LEFT + width + 6}" y="{y + 13}">{ratio:.1f}x {peer}</text>',
        ]
    level = round(LEFT + unit)
    lines += [
        f'<path d="M{level} {TOP - 6}V{bottom}" stroke="#24292f" stroke-dasharray="3"/>',
        f'<text x="{level}" y="{bottom + 15}" text-anchor="middle">the fastest peer</text>',
    ]
    return "\n".join([*lines, "</svg>"])


if __name__ == "__main__":
    runs = [json.loads(Path(name).read_text()) for name in sys.argv[1:]]
    cards = dict.fromkeys(run["machine"].split(",")[0] for run in runs)
    heading = f"Speed against the fastest peer: {' and '.join(cards)}"
    print(draw(heading, bars([result for run in runs for result in run["results"]])))
