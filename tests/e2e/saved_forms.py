"""Ways in which people and their tools save a YAML file. Each takes clean text, and gives text or bytes."""
import codecs
import json
import re

import yaml

BOM = "\ufeff"


def crlf(text):
    return text.replace("\n", "\r\n")


def as_json(text, **options):
    return json.dumps(yaml.safe_load(text), **options)


def redump(text, **options):
    return yaml.safe_dump(yaml.safe_load(text), **options)


def utf16(text, order="le"):
    return (BOM + text).encode(f"utf-16-{order}")


def latin1(text):
    return f"# café\n{text}".encode("latin-1")


def each_line(text, before="", after=""):
    return "".join(f"{before}{line}{after}\n" for line in text.splitlines())


def wrap_base64(text, style, width):
    """Rewrites each long base64 value as a block of short lines."""
    def block(match):
        lines = [match[3][at:at + width] for at in range(0, len(match[3]), width)]
        return f"{match[1]}{match[2]}: {style}\n" + each_line("\n".join(lines), match[1] + "  ")

    return re.sub(r"^( +)(\S+-data|token-secret): ([A-Za-z0-9+/=]{20,})\n", block, text, flags=re.MULTILINE)


HARMLESS = {
    "CRLF": crlf,
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 3),
    "CR alone": lambda text: text.replace("\n", "\r"),
    "UTF-8 mark": lambda text: BOM + text,
    "UTF-8 mark, CRLF and a comment": lambda text: BOM + crlf("# café\n" + text),
    "UTF-8 mark before ---": lambda text: BOM + "---\n" + text,
    "UTF-16, as PowerShell redirects": lambda text: utf16(crlf(text)),
    "UTF-16, big-endian": lambda text: utf16(text, "be"),
    "no last newline": str.rstrip,
    "blank lines": lambda text: each_line(text, "\n", "\n  "),
    "comments": lambda text: each_line(text, "# {a: [note\n", "  # it's 🙂"),
    "trailing spaces and tabs": lambda text: each_line(text, after=" \t"),
    "a tab after each colon": lambda text: text.replace(": ", ":\t"),
    "indented whole": lambda text: each_line(text, "    "),
    "indented by four": lambda text: redump(text, indent=4),
    "keys sorted": redump,
    "document markers": lambda text: f"--- # start\n{text}...\n",
    "empty documents after": lambda text: f"{text}---\n# nothing\n---\n",
    "flow style": lambda text: redump(text, default_flow_style=True),
    "all quoted": lambda text: redump(text, default_style="'"),
    "explicit tags": lambda text: redump(text, canonical=True).removeprefix("---\n"),
    "JSON": as_json,
    "JSON with tabs and CRLF": lambda text: crlf(as_json(text, indent="\t")),
    "JSON with a UTF-8 mark": lambda text: BOM + as_json(text, indent=2),
    "JSON in UTF-16": lambda text: utf16(crlf(as_json(text, indent=2))),
    "JSON after a comment": lambda text: "# generated\n" + as_json(text, indent=2),
    "JSON with a trailing comma": lambda text: as_json(text, indent=2)[:-2] + ",\n}\n",
}

# With the words that must be in bootgate's message.
BROKEN = {
    "indented with tabs": (lambda text: re.sub(r"(?m)^  ", "\t", text), "tab"),
    "UTF-16 with no mark": (lambda text: text.encode("utf-16-le"), "UTF-8"),
    "UTF-32": (lambda text: codecs.BOM_UTF32_LE + text.encode("utf-32-le"), "UTF-8"),
    "terminal colours": (lambda text: each_line(text, "\x1b[36m", "\x1b[0m"), "control characters"),
    "no-break spaces from a web page": (lambda text: text.replace("  ", "\xa0\xa0"), "no-break space"),
    "a no-break space after each colon": (lambda text: text.replace(": ", ":\xa0") + "x: y\n", "no-break space"),
    "a Markdown fence": (lambda text: f"```yaml\n{text}```\n", "Markdown"),
    "a merge conflict": (lambda text: f"<<<<<<< HEAD\n{text}=======\n", "invalid YAML"),
    "an alias with no anchor": (lambda text: f"{text}<<: *common\n", "alias"),
    "JSON cut short": (lambda text: as_json(text, indent=2)[:-2], "expected ',' or '}'"),
}
