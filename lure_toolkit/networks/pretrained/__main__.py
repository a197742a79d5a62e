"""Train the shipped network. Given again, the same command goes on from its checkpoint."""

import argparse
import math
from dataclasses import fields
from pathlib import Path

import torch

from lure_toolkit.networks.pretrained.run import Plan, train


def main(arguments: list[str] | None = None) -> None:
    """Run the command, and print a line for each check."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="clean PNG files, at any depth")
    add("-o", "--output", type=Path, required=True, help="the safetensors file to write")
    add("--minutes", type=float, default=Plan.minutes, help="of the whole run, over all calls")
    add("--steps", type=int, default=Plan.steps, help="likewise")
    add("--pause", type=float, default=math.inf, help="end this call after so many minutes")
    add("--batch", type=int, default=Plan.batch, help="patches in a step")
    add("--patch", type=int, default=Plan.patch, help="their side")
    add("--lr", type=float, default=Plan.lr, help="the highest learning rate")
    add("--seed", type=int, default=Plan.seed)
    add("--device", default="auto")
    given = parser.parse_args(arguments)
    torch.backends.cudnn.benchmark = True
    try:
        plan = Plan(**{field.name: getattr(given, field.name) for field in fields(Plan)})
        checks = train(given.folder, given.output, plan, pause=given.pause, device=given.device)
        for steps, seconds, held_out in checks:
            done = f"{plan.share_done(steps, seconds):4.0%}, {steps} steps, {seconds:.0f} s"
            print(f"{done}: {held_out:.3f} dB on held-out pictures", flush=True)
    except (OSError, ValueError, FloatingPointError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
