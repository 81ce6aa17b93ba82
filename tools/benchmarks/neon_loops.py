"""Estimates, with llvm-mca, what share of a core's multiply peak the NEON inner loops reach. Nothing is timed."""

import argparse
import re
import subprocess
from pathlib import Path

MULTIPLIES = ("smull", "smlal", "sdot", "smmla")
LOOPS = {
    "neon, prefill": r"multiply_panel<.*::Neon, 3ul, .*Unpacked.*false",
    "neon, 4-bit decode": r"multiply_panel<.*::Neon, 1ul, .*::PackedPanel.*4u",
    "neon-dot, prefill": r"multiply_panel<.*::NeonDot, 4ul, .*Unpacked.*false",
    "neon-dot, 4-bit decode": r"multiply_panel<.*::NeonDot, 1ul, .*::PackedPanel.*4u",
    "neon-i8mm, prefill": r"multiply_pairs<2ul>",
}
CORES = ("cortex-a55", "cortex-a76", "neoverse-n2")
ITERATIONS = 100


def inner_loop(listing: str, pattern: str) -> list[str]:
    """The longest stretch of the function that ends in a branch back to its start."""
    function = next(part for part in listing.split("\n\n") if re.search(pattern, part.partition("\n")[0]))
    lines = [(int(address, 16), text) for address, text in re.findall(r"^ *([0-9a-f]+):\t(.*)", function, re.M)]
    loops = []
    for end, text in lines:
        if (branch := re.match(r"b\.\w+\t([0-9a-f]+)", text)) and int(branch[1], 16) < end:
            loops.append([line for address, line in lines if int(branch[1], 16) <= address < end])
    return max(loops, key=len)


def analyse(program: str, core: str, instructions: list[str], figure: str) -> float:
    command = [program, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input="\n".join(instructions), text=True)
    return float(re.findall(rf"{figure}: +([\d.]+)", report)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugin", type=Path, nargs="+", help="libnopal_neon.so")
    parser.add_argument("--llvm-mca", default="llvm-mca-19")
    arguments = parser.parse_args()
    objdump = ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", *arguments.plugin]
    listing = subprocess.check_output(objdump, text=True)

    print(f"| Loop | {' | '.join(CORES)} |\n|{'---|' * (len(CORES) + 1)}")
    for name, pattern in LOOPS.items():
        loop = inner_loop(listing, pattern)
        multiplies = [line for line in loop if line.startswith(MULTIPLIES)]
        cells = []
        for core in CORES:
            if "i8mm" in name and core.startswith("cortex"):
                cells.append("")
                continue
            cycles = analyse(arguments.llvm_mca, core, loop, "Total Cycles") / ITERATIONS
            cells.append(f"{analyse(arguments.llvm_mca, core, multiplies, 'Block RThroughput') / cycles:.0%}")
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
