"""Print the parameter reference: `python docs/write_parameters.py > docs/parameters.md`."""

from tanglewood.boost._parameters import TABLE, Parameter

INTRODUCTION = """\
# Boosting parameters

`docs/write_parameters.py` makes this page from `src/boost/parameters.def`.
A parameter's own name wins over its aliases. A list may be a sequence, or text with commas."""
SECTIONS = {
    "Parameters": ("training", "unsaved"),
    "Not in LightGBM": ("extra",),
    "Accepted, with no effect on the model": ("ignored",),
    "Not supported: setting one is an error": ("unsupported",),
}
TYPES = {
    "double": "number",
    "Text": "text",
    "Texts": "list of text",
    "Ints": "list of int",
    "Doubles": "list of numbers",
    "IntLists": "lists of int",
}


def codes(words: list[str]) -> str:
    return ", ".join(f"`{word}`" for word in words if word)


def row(parameter: Parameter) -> str:
    cells = (
        codes([parameter.name]),
        codes([parameter.default.strip('"{}')]),
        codes(parameter.accepted.split("|")) or TYPES.get(parameter.type, parameter.type),
        parameter.description.replace("|", r"\|"),
        codes(parameter.aliases),
    )
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print(INTRODUCTION)
    for title, uses in SECTIONS.items():
        print(f"\n## {title}\n\n| Name | Default | Values | Meaning | Aliases |\n{'| --- ' * 5}|")
        print(*(row(each) for each in TABLE.values() if each.use in uses), sep="\n")
