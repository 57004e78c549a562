"""Prints each result as it comes, and keeps the JSON file up to date."""

import json
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

OURS = "tanglewood"


class Report:
    def __init__(self, path: Path | None, **surroundings: Any) -> None:
        self.path = path
        self.results: list[dict[str, Any]] = []
        self.faults: list[str] = []
        self.document = {**surroundings, "results": self.results, "faults": self.faults}

    def add(
        self,
        row: str,
        workload: str,
        unit: str,
        values: dict[str, float],
        *notes: str,
        floor: float | None = None,
    ) -> None:
        """Less is better. The ratio is the best of the other values over ours."""
        if not values:
            return
        result = {"row": row, "workload": workload, "unit": unit, "values": values}
        words = [f"{name} {value:.3g}" for name, value in values.items()]
        verdict = ""
        if OURS in values and (others := values.keys() - {OURS}) and values[OURS] > 0:
            best = min(others, key=values.__getitem__)
            result |= {"against": best, "ratio": values[best] / values[OURS]}
            verdict = f"{result['ratio']:.2f}x"
        if floor and OURS in values:
            result["floor"] = floor
            notes += (f"{values[OURS] / floor:.1f}x the floor of {floor:.2g}",)
        result["notes"] = [note for note in notes if note]
        self.results.append(result)
        detail = "; ".join([f"{', '.join(words)} {unit}", *result["notes"]])
        print(f"{row:<34} {workload:<14} {verdict:>7}  {detail}", flush=True)
        self._save()

    def fault(self, message: str) -> None:
        self.faults.append(message)
        print(f"FAULT: {message}", flush=True)
        self._save()

    def summarise(self, main_workloads: tuple[str, ...]) -> None:
        ratios = defaultdict(list)
        for result in self.results:
            if "ratio" in result and result["workload"] in main_workloads:
                ratios[result["row"]].append(result["ratio"])
        if ratios:
            print(f"\n{'Over the main tables':<34} geometric mean  least  tables")
        for row, each in ratios.items():
            mean = statistics.geometric_mean(each)
            print(f"{row:<34} {mean:13.2f}x {min(each):5.2f}x {len(each):7}")
        for message in self.faults:
            print(f"FAULT: {message}")

    def _save(self) -> None:
        if self.path:
            self.path.write_text(json.dumps(self.document, indent=1) + "\n")
