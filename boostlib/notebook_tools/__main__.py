"""`python -m boostlib.notebook_tools`: execute the chapters through papermill."""

import argparse
import sys
from pathlib import Path

from boostlib.notebook_tools.chapters import find_chapters, refresh, rerun
from boostlib.notebook_tools.execution import NotebookError


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m boostlib.notebook_tools", description="Execute the chapters."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    refreshing = commands.add_parser("refresh", help="replace the stored outputs")
    rerunning = commands.add_parser("rerun", help="run with another seed, leaving the chapters as they are")
    rerunning.add_argument("--seed", type=int, required=True)
    rerunning.add_argument("--output", type=Path, required=True, help="the folder for the executed copies")
    for command in (refreshing, rerunning):
        command.add_argument("chapters", nargs="*", help="numbers or file names (default: all)")
        command.add_argument("--folder", type=Path, default=Path("notebooks"), help="default: %(default)s")
    options = parser.parse_args(arguments)
    try:
        chapters = find_chapters(options.folder, options.chapters)
    except ValueError as error:
        parser.error(str(error))

    failed = []
    for chapter in chapters:
        try:
            if options.command == "refresh":
                outcome = "refreshed" if refresh(chapter) else "unchanged"
            else:
                outcome = f"passed with seed {options.seed}: {rerun(chapter, options.seed, options.output)}"
            print(f"{chapter.name}: {outcome}", flush=True)
        except (NotebookError, OSError, ValueError) as error:
            print(f"{chapter.name}: FAILED\n{getattr(error, 'details', '') or error}\n", file=sys.stderr)
            failed.append(chapter.name)
    if failed:
        print(f"Failed, and left unchanged: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
