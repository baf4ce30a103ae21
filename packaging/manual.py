"""Writes man pages and bash completion from the programs' own --help.

usage: manual.py TREE [EMULATOR...]   (TREE is the installed tree, with bin/jetprof)
"""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Entry:
    """A flag, an operand or a command: ["-o", "--output"], "FILE", "Where to write"."""

    names: list[str]
    value: str
    text: str


@dataclass
class Page:
    command: str
    summary: str
    usage: str
    description: str
    sections: dict[str, list[Entry]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.command.replace(" ", "-")

    @property
    def flags(self) -> list[Entry]:
        return self.sections.get("OPTIONS", [])


def parse_entries(block: str) -> list[Entry]:
    entries = []
    # An entry is indented by two spaces, and what continues it by more.
    for item in re.split(r"\n(?=  \S)", block.strip("\n")):
        head, *text = re.split(r"\s{2,}", item.strip())
        names, _, value = head.partition(" ")
        entries.append(Entry(names.split(","), value.removesuffix("...").strip(), " ".join(text)))
    return entries


def parse_command(command: str, text: str, summary: str = "") -> Page:
    """Reads the help that CLI11 prints."""
    before, _, rest = text.partition("Usage: ")
    usage = rest.split("\n")[0].removeprefix(command).strip()
    page = Page(command, summary or re.split(r"[.:]\s", before.strip())[0], usage, before.strip())
    for title, block in re.findall(r"^(Positionals|Options):\n((?:  .*\n)+)", rest, re.I | re.M):
        section = "OPTIONS" if title.lower() == "options" else "OPERANDS"
        page.sections[section] = parse_entries(block)
    if not page.flags:
        sys.exit(f"manual.py: no flags were found in the help of {command}:\n{text}")
    return page


def parse_overview(text: str) -> Page:
    title, _, body = text.partition("\n")
    row = re.compile(r"^  jetprof ([a-z]+) +(.*)\n", re.M)
    commands = [Entry([name], "", summary) for name, summary in row.findall(body)]
    description = row.sub("", body).strip()
    return Page("jetprof", title.split(": ")[1], "COMMAND ...", description, {"COMMANDS": commands})


def roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("`", r"\(ga")
    return re.sub(r"^(?=[.'])", r"\\&", text, flags=re.M)


def man_page(page: Page, version: str, others: list[Page]) -> str:
    date = time.strftime("%F", time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH", time.time()))))
    lines = [f'.TH {page.name.upper()} 1 {date} "{version}"', ".nh", ".ad l"]
    lines += [".SH NAME", rf"{page.name} \- {roff(page.summary)}"]
    lines += [".SH SYNOPSIS", f".B {roff(page.command)}", roff(page.usage)]
    lines += [".SH DESCRIPTION", roff(page.description)]
    for title, entries in page.sections.items():
        lines.append(f".SH {title}")
        for entry in entries:
            value = rf" \fI{roff(entry.value)}\fR" if entry.value else ""
            lines += [".TP", rf"\fB{roff(', '.join(entry.names))}\fR{value}", roff(entry.text)]
    lines += [".SH SEE ALSO", ",\n".join(rf"\fB{roff(other.name)}\fR(1)" for other in others)]
    return "\n".join(lines) + "\n"


def choices(entry: Entry) -> str:
    """From a value like "text|json", or a help that starts like "start, stop or mark [NAME]"."""
    if re.fullmatch(r"\w+(\|\w+)+", entry.value):
        return entry.value.replace("|", " ")
    listed = re.fullmatch(r"([a-z]+, )+[a-z]+ or [a-z]+", re.sub(r" \[\w+\]|:.*", "", entry.text))
    return re.sub(",| or", "", listed[0]) if listed else ""


def completion(template: str, overview: Page, pages: list[Page]) -> str:
    commands = " ".join(entry.names[0] for entry in overview.sections["COMMANDS"])
    flags, values = [], []
    for page in [overview, *pages]:
        names = " ".join(name for flag in page.flags for name in flag.names)
        flags.append(f"    '{page.command}') echo '{names}' ;;")
        for flag in filter(lambda flag: flag.value, page.flags):
            keys = "|".join(f"'{page.command} {name}'" for name in flag.names)
            values.append(f"    {keys}) echo '{choices(flag)}' ;;")
        for operand in filter(choices, page.sections.get("OPERANDS", [])):
            values.append(f"    '{page.command} ') echo '{choices(operand)}' ;;")
    return (
        template.replace("@COMMANDS@", commands)
        .replace("    # @FLAGS@", "\n".join(flags))
        .replace("    # @VALUES@", "\n".join(values))
    )


def main(tree: Path, emulator: list[str]) -> None:
    def ask(command: str, flag: str = "--help") -> str:
        program, *words = command.split()
        return subprocess.check_output([*emulator, tree / "bin" / program, *words, flag], text=True)

    def write(path: str, text: str) -> None:
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(text)

    overview = parse_overview(ask("jetprof"))
    summaries = {f"jetprof {entry.names[0]}": entry.text for entry in overview.sections["COMMANDS"]}
    summaries["jetprof-recv"] = ""
    pages = [parse_command(command, ask(command), text) for command, text in summaries.items()]

    nvprof = parse_command("jetprof", ask("jetprof -s"))
    overview.sections["OPTIONS"] = nvprof.flags

    version = ask("jetprof", "--version").strip()
    write("share/man/man1/jetprof.1", man_page(overview, version, pages))
    for page in pages:
        write(f"share/man/man1/{page.name}.1", man_page(page, version, [overview]))

    template = (Path(__file__).parent / "completion.bash").read_text()
    write("share/bash-completion/completions/jetprof", completion(template, overview, pages))
    (tree / "share/bash-completion/completions/jetprof-recv").symlink_to("jetprof")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
