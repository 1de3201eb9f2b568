"""Write the README's table and figure from real runs: `python -m benchmarks.scripts.readme`."""

import re
from pathlib import Path

import stepbench as sb
from stepbench.catalog.suites import get_suite

ROOT = Path(__file__).parents[2]
FIGURE = ROOT / "docs/images/convergence.png"
BETWEEN_MARKS = re.compile(r"(?<=<!-- table -->\n).*?(?=<!-- end of table -->)", re.DOTALL)

if __name__ == "__main__":
    suite = get_suite("quick")
    results = sb.run(suite.problems, suite.solvers, seeds=suite.seeds, iterations=suite.iterations)
    results.plot("convergence", x="seconds", out=FIGURE)
    readme, table = ROOT / "README.md", results.table()
    print(table)
    text, found = BETWEEN_MARKS.subn(lambda _: f"\n{table}\n\n", readme.read_text("utf-8"))
    if not found:
        raise SystemExit("README.md lacks the marks between which the table belongs")
    readme.write_text(text, "utf-8")
