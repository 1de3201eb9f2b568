from pathlib import Path

PENDING = {
    line for file in Path(__file__).parent.glob("*.txt") for line in file.read_text().splitlines()
}
