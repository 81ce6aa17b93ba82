"""Estimates, with llvm-mca, the multiply-adds a cycle of the NEON inner loops. Nothing is timed."""

import argparse
import re
import subprocess
from pathlib import Path

MULTIPLY_ADDS = {"smull": 8, "smull2": 8, "smlal": 8, "smlal2": 8, "sdot": 16, "smmla": 32}
DECODE = r"multiply_panel<.*::{}, 1ul, [^,]*::PackedPanel<[^,]*, {}u, {}>"
LOOPS = {
    "neon, prefill": r"multiply_panel<.*::Neon, 3ul, .*Unpacked.*false",
    "neon, 4-bit decode": DECODE.format("Neon", 4, "false"),
    "neon, 5-bit decode": DECODE.format("Neon", 5, "false"),
    "neon-dot, prefill": r"multiply_panel<.*::NeonDot, 4ul, .*Unpacked.*false",
    "neon-dot, uniform 4-bit decode": DECODE.format("NeonDot", 4, "true"),
    **{f"neon-dot, {bits}-bit decode": DECODE.format("NeonDot", bits, "false") for bits in (3, 4, 5, 6, 8)},
    "neon-i8mm, prefill": r"multiply_pairs<2ul>",
}
# The share of SmolLM2-135M's weights that have each width, in its default conversion.
DEFAULT_MIX = {5: 0.840, 6: 0.136, 8: 0.024}
CORES = ("cortex-a55", "neoverse-n1", "neoverse-v2")
ITERATIONS = 100


def inner_loop(listing: str, pattern: str) -> list[str]:
    """The longest stretch of the function that ends in a branch back to its start."""
    function = next(part for part in listing.split("\n\n") if re.search(pattern, part.partition("\n")[0]))
    lines = [(int(address, 16), text) for address, text in re.findall(r"^ *([0-9a-f]+):\t(.*)", function, re.M)]
    loops = []
    for end, text in lines:
        if (branch := re.match(r"(?:b\.\w+\t|cbnz\t\w+, )([0-9a-f]+)", text)) and int(branch[1], 16) < end:
            loops.append([line for address, line in lines if int(branch[1], 16) <= address < end])
    return max(loops, key=len)


def rate(program: str, core: str, loop: list[str]) -> float:
    command = [program, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input="\n".join(loop), text=True)
    work = sum(MULTIPLY_ADDS.get(line.split()[0], 0) for line in loop)
    return work * ITERATIONS / float(re.findall(r"Total Cycles: +(\d+)", report)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugin", type=Path, nargs="+", help="libnopal_neon.so")
    parser.add_argument("--llvm-mca", default="llvm-mca-19")
    arguments = parser.parse_args()
    objdump = ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", *arguments.plugin]
    listing = subprocess.check_output(objdump, text=True)

    rates = {}
    for name, pattern in LOOPS.items():
        cores = CORES[2:] if "i8mm" in name else CORES
        rates[name] = {core: rate(arguments.llvm_mca, core, inner_loop(listing, pattern)) for core in cores}
    rates["neon-dot, decode of the default mix"] = {
        core: 1 / sum(share / rates[f"neon-dot, {bits}-bit decode"][core] for bits, share in DEFAULT_MIX.items())
        for core in CORES
    }
    print(f"| Loop | {' | '.join(CORES)} |\n|{'---|' * (len(CORES) + 1)}")
    for name, row in rates.items():
        print(f"| {name} | {' | '.join(f'{row[core]:.1f}' if core in row else '' for core in CORES)} |")


if __name__ == "__main__":
    main()
